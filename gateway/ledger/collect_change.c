#include "gateway/ledger/collect_change.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/turns.h"
#include "common/spool.h"
#include "common/wire/gap.h"
#include "common/wire/paths.h"

enum { RUNNER_SECONDS = 20, PIECES_AT_ONCE = 1000 };

// Only so many manifests of over one read are in memory at once.
static struct turns large_ones = { .width = 2 };

struct collection {
    struct op op;
    const struct ledger *ledger;
    struct session *session;
    struct change_key key;
    struct op *step, *turn;
    struct wire_out manifest;
    struct collected collected;
    size_t next_piece;
    int64_t *fetched;
    bool is_last;
    struct transaction *transaction; // not yet run
    op_done *done;
    void *owner;
};

static void collection_free(struct op *op) {
    struct collection *collection = CONTAINER_OF(op, struct collection, op);
    op_cancel(&collection->step);
    op_cancel(&collection->turn);
    wire_free(&collection->manifest);
    collected_free(&collection->collected);
    transaction_free(collection->transaction);
    free(collection);
}

static void collection_end(struct collection *collection, const struct error *err) {
    op_end(&collection->op);
    collection->done(collection->owner, err);
    op_free(&collection->op);
}

static void read_spool(struct collection *collection, const char *ending, int64_t offset,
                       int64_t length, link_done *done) {
    auto_free char *path =
        xformat(PATH_SPOOL "/%s", spool_name(collection->key.id.text, ending).text);
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_PATH, path);
    wire_put_number(&fields, TAG_OFFSET, offset);
    wire_put_number(&fields, TAG_MAX, length);
    session_ask(collection->session, "", &collection->step, WIRE_READ, &fields, RUNNER_SECONDS,
                done, collection);
}

static void fetch_pieces(struct collection *collection);

static void on_stored(void *owner, json_object *rows, const struct error *err) {
    struct collection *collection = owner;
    const struct piece *last =
        collection->next_piece ? &collection->collected.pieces[collection->next_piece - 1] : NULL;
    if (!err && collection->is_last && collection->fetched && last)
        *collection->fetched = last->position + last->length;
    if (err || collection->is_last)
        collection_end(collection, err);
    else
        fetch_pieces(collection);
}

static void store_so_far(struct collection *collection) {
    collection->is_last = collection->next_piece == collection->collected.piece_count;
    if (collection->is_last)
        ledger_add_end(&collection->transaction, &collection->key, &collection->collected);
    store_run(collection->ledger->store, &collection->step, TAKE(collection->transaction),
              on_stored, collection);
}

// Where the run of pieces ends that one read fetches.
static size_t end_of_run(const struct collection *collection) {
    const struct piece *pieces = collection->collected.pieces;
    size_t first = collection->next_piece, end = first + 1;
    while (end < collection->collected.piece_count && end - first < PIECES_AT_ONCE &&
           pieces[end].position + pieces[end].length - pieces[first].position <= COLLECTED_PIECE)
        end++;
    return end;
}

static void on_pieces(void *owner, const struct link_reply *reply, const struct error *err) {
    struct collection *collection = owner;
    struct collected *collected = &collection->collected;
    if (err && err->kind != ERR_NOT_FOUND && err->kind != ERR_INVALID) {
        collection_end(collection, err);
        return;
    }
    struct wire_view data = wire_get(reply->fields, TAG_DATA);
    int64_t start = collected->pieces[collection->next_piece].position;
    for (size_t end = end_of_run(collection); collection->next_piece < end;
         collection->next_piece++) {
        const struct piece *piece = &collected->pieces[collection->next_piece];
        if (piece->position + piece->length - start > (int64_t)data.length) {
            collected->why_not = gap_explain(GAP_DAMAGED);
            collected->piece_count = collection->next_piece;
            break;
        }
        ledger_add_piece(
            &collection->transaction, &collection->key, piece->position,
            (struct wire_view){ data.data + (piece->position - start), (size_t)piece->length });
    }
    store_so_far(collection);
}

static void fetch_pieces(struct collection *collection) {
    const struct piece *first = &collection->collected.pieces[collection->next_piece],
                       *last = &collection->collected.pieces[end_of_run(collection) - 1];
    read_spool(collection, SPOOL_DATA, first->position,
               last->position + last->length - first->position, on_pieces);
}

static void take_manifest(struct collection *collection) {
    const struct session *session = collection->session;
    collected_read(&collection->collected, wire_written(&collection->manifest), session->blueprint,
                   collection->ledger->keep_size);
    collection->collected.is_interim = collection->fetched;
    if (collection->fetched && !collection->collected.why_not)
        collection->collected.why_not = gap_explain(GAP_UNFINISHED);
    if (collection->collected.is_withdrawal)
        ledger_add_withdrawal(&collection->transaction, &collection->key);
    else
        ledger_add_head(collection->ledger, &collection->transaction, &collection->key,
                        session->app_id, &collection->collected);
    while (collection->fetched && collection->next_piece < collection->collected.piece_count &&
           collection->collected.pieces[collection->next_piece].position < *collection->fetched)
        collection->next_piece++;
    wire_free(&collection->manifest);
    manifest_free(&collection->collected.manifest);
    if (collection->next_piece < collection->collected.piece_count)
        fetch_pieces(collection);
    else
        store_so_far(collection);
}

static void fetch_manifest(void *owner);

static void on_manifest(void *owner, const struct link_reply *reply, const struct error *err) {
    struct collection *collection = owner;
    struct wire_view data = wire_get(reply->fields, TAG_DATA);
    int64_t size = wire_number(reply->fields, TAG_SIZE);
    // An interim manifest goes when its job ends.
    if (err) {
        collection_end(collection,
                       err->kind == ERR_NOT_FOUND || err->kind == ERR_INVALID ? NULL : err);
        return;
    }
    wire_append(&collection->manifest, data.data, data.length);
    bool is_whole = (int64_t)collection->manifest.length >= size;
    if (!is_whole && (size > CHANGE_MAX_MANIFEST || data.length < WIRE_MAX_READ))
        wire_free(&collection->manifest);
    if (is_whole || !collection->manifest.length)
        take_manifest(collection);
    else if (collection->turn)
        fetch_manifest(collection);
    else
        turns_wait(&large_ones, "", &collection->turn, fetch_manifest, collection);
}

static void fetch_manifest(void *owner) {
    struct collection *collection = owner;
    read_spool(collection, collection->fetched ? SPOOL_INTERIM : SPOOL_MANIFEST,
               (int64_t)collection->manifest.length, WIRE_MAX_READ, on_manifest);
}

void collect_change(const struct ledger *ledger, struct session *session, struct op **slot,
                    const struct change_key *key,
                    int64_t *fetched, // NOLINT(*non-const-parameter): written later
                    op_done *done, void *owner) {
    struct collection *collection = xalloc(sizeof *collection);
    *collection = (struct collection){ .ledger = ledger,
                                       .session = session,
                                       .key = *key,
                                       .fetched = fetched,
                                       .done = done,
                                       .owner = owner };
    op_begin(&collection->op, slot, collection_free);
    fetch_manifest(collection);
}
