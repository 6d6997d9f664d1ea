#include "gateway/ledger/pickup.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/turns.h"
#include "common/spool.h"
#include "common/wire/gap.h"
#include "common/wire/paths.h"

enum { RUNNER_SECONDS = 20, PIECES_AT_ONCE = 1000 };

// Only so many manifests of over one read are in memory at once.
static struct turns large_ones = { .width = 2 };

struct pickup {
    struct op op;
    const struct ledger *ledger;
    struct session *session;
    struct change_key key;
    struct op *step, *turn;
    struct wire_out manifest;
    struct intake intake;
    size_t next_piece;
    int64_t *fetched;
    bool is_last;
    struct transaction *transaction; // not yet run
    op_done *done;
    void *owner;
};

static void pickup_free(struct op *op) {
    struct pickup *pickup = CONTAINER_OF(op, struct pickup, op);
    op_cancel(&pickup->step);
    op_cancel(&pickup->turn);
    wire_free(&pickup->manifest);
    intake_free(&pickup->intake);
    transaction_free(pickup->transaction);
    free(pickup);
}

static void pickup_end(struct pickup *pickup, const struct error *err) {
    op_end(&pickup->op);
    pickup->done(pickup->owner, err);
    op_free(&pickup->op);
}

static void read_spool(struct pickup *pickup, const char *ending, int64_t offset, int64_t length,
                       link_done *done) {
    auto_free char *path = xformat(PATH_SPOOL "/%s", spool_name(pickup->key.id.text, ending).text);
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_PATH, path);
    wire_put_number(&fields, TAG_OFFSET, offset);
    wire_put_number(&fields, TAG_MAX, length);
    session_ask(pickup->session, "", &pickup->step, WIRE_READ, &fields, RUNNER_SECONDS, done,
                pickup);
}

static void fetch_pieces(struct pickup *pickup);

static void on_stored(void *owner, json_object *rows, const struct error *err) {
    struct pickup *pickup = owner;
    const struct piece *last =
        pickup->next_piece ? &pickup->intake.pieces[pickup->next_piece - 1] : NULL;
    if (!err && pickup->is_last && pickup->fetched && last)
        *pickup->fetched = last->position + last->length;
    if (err || pickup->is_last)
        pickup_end(pickup, err);
    else
        fetch_pieces(pickup);
}

static void store_so_far(struct pickup *pickup) {
    pickup->is_last = pickup->next_piece == pickup->intake.piece_count;
    if (pickup->is_last)
        ledger_add_end(&pickup->transaction, &pickup->key, &pickup->intake);
    store_run(pickup->ledger->store, &pickup->step, TAKE(pickup->transaction), on_stored, pickup);
}

// Where the run of pieces ends that one read fetches.
static size_t end_of_run(const struct pickup *pickup) {
    const struct piece *pieces = pickup->intake.pieces;
    size_t first = pickup->next_piece, end = first + 1;
    while (end < pickup->intake.piece_count && end - first < PIECES_AT_ONCE &&
           pieces[end].position + pieces[end].length - pieces[first].position <= INTAKE_PIECE)
        end++;
    return end;
}

static void on_pieces(void *owner, const struct link_reply *reply, const struct error *err) {
    struct pickup *pickup = owner;
    struct intake *intake = &pickup->intake;
    if (err && err->kind != ERR_NOT_FOUND && err->kind != ERR_INVALID) {
        pickup_end(pickup, err);
        return;
    }
    struct wire_view data = wire_get(reply->fields, TAG_DATA);
    int64_t start = intake->pieces[pickup->next_piece].position;
    for (size_t end = end_of_run(pickup); pickup->next_piece < end; pickup->next_piece++) {
        const struct piece *piece = &intake->pieces[pickup->next_piece];
        if (piece->position + piece->length - start > (int64_t)data.length) {
            intake->why_not = gap_explain(GAP_DAMAGED);
            intake->piece_count = pickup->next_piece;
            break;
        }
        ledger_add_piece(
            &pickup->transaction, &pickup->key, piece->position,
            (struct wire_view){ data.data + (piece->position - start), (size_t)piece->length });
    }
    store_so_far(pickup);
}

static void fetch_pieces(struct pickup *pickup) {
    const struct piece *first = &pickup->intake.pieces[pickup->next_piece],
                       *last = &pickup->intake.pieces[end_of_run(pickup) - 1];
    read_spool(pickup, SPOOL_DATA, first->position, last->position + last->length - first->position,
               on_pieces);
}

static void take_manifest(struct pickup *pickup) {
    const struct session *session = pickup->session;
    intake_read(&pickup->intake, wire_written(&pickup->manifest), session->blueprint,
                pickup->ledger->keep_size);
    pickup->intake.is_interim = pickup->fetched;
    if (pickup->fetched && !pickup->intake.why_not)
        pickup->intake.why_not = gap_explain(GAP_UNFINISHED);
    if (pickup->intake.is_withdrawal)
        ledger_add_withdrawal(&pickup->transaction, &pickup->key);
    else
        ledger_add_head(pickup->ledger, &pickup->transaction, &pickup->key, session->app_id,
                        &pickup->intake);
    while (pickup->fetched && pickup->next_piece < pickup->intake.piece_count &&
           pickup->intake.pieces[pickup->next_piece].position < *pickup->fetched)
        pickup->next_piece++;
    wire_free(&pickup->manifest);
    manifest_free(&pickup->intake.manifest);
    if (pickup->next_piece < pickup->intake.piece_count)
        fetch_pieces(pickup);
    else
        store_so_far(pickup);
}

static void fetch_manifest(void *owner);

static void on_manifest(void *owner, const struct link_reply *reply, const struct error *err) {
    struct pickup *pickup = owner;
    struct wire_view data = wire_get(reply->fields, TAG_DATA);
    int64_t size = wire_number(reply->fields, TAG_SIZE);
    // An interim manifest goes when its job ends.
    if (err) {
        pickup_end(pickup, err->kind == ERR_NOT_FOUND || err->kind == ERR_INVALID ? NULL : err);
        return;
    }
    wire_append(&pickup->manifest, data.data, data.length);
    bool is_whole = (int64_t)pickup->manifest.length >= size;
    if (!is_whole && (size > CHANGE_MAX_MANIFEST || data.length < WIRE_MAX_READ))
        wire_free(&pickup->manifest);
    if (is_whole || !pickup->manifest.length)
        take_manifest(pickup);
    else if (pickup->turn)
        fetch_manifest(pickup);
    else
        turns_wait(&large_ones, "", &pickup->turn, fetch_manifest, pickup);
}

static void fetch_manifest(void *owner) {
    struct pickup *pickup = owner;
    read_spool(pickup, pickup->fetched ? SPOOL_INTERIM : SPOOL_MANIFEST,
               (int64_t)pickup->manifest.length, WIRE_MAX_READ, on_manifest);
}

void pickup_start(const struct ledger *ledger, struct session *session, struct op **slot,
                  const char *id, int64_t *fetched, // NOLINT(*non-const-parameter): written later
                  op_done *done, void *owner) {
    struct pickup *pickup = xalloc(sizeof *pickup);
    *pickup = (struct pickup){ .ledger = ledger,
                               .session = session,
                               .key.lineage = lineage_of(session->blueprint->app_name,
                                                         session->blueprint->is_task),
                               .fetched = fetched,
                               .done = done,
                               .owner = owner };
    snprintf(pickup->key.id.text, sizeof pickup->key.id.text, "%s", id);
    op_begin(&pickup->op, slot, pickup_free);
    fetch_manifest(pickup);
}
