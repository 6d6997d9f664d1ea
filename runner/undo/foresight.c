#include "runner/undo/foresight.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "runner/journal/state.h"
#include "runner/undo/undoing.h"

enum { MAX_ITEMS = 200, MAX_BYTES = 256 << 10, MAX_SHOWN = 100 << 10 };

struct proof_text {
    char text[2 * BLAKE2B_SIZE + 1];
};

// Neither a moved file's content counts, nor that of one whose status alone is restored.
static bool is_overwritten(const struct change_entry *entry) {
    return !entry->origin && (entry->before.proof || entry->after.proof || !entry->after.mode);
}

static struct proof_text prove(const struct manifest *change) {
    auto_finder finder = FINDER_NONE;
    auto_place place = PLACE_NONE;
    struct blake2b hash;
    unsigned char digest[BLAKE2B_SIZE];
    struct proof_text proof;
    blake2b_begin(&hash);
    for (size_t i = 0; i < change->count; i++) {
        finder_find(&finder, change->entries[i], &place);
        struct signature signature = signature_of(&place);
        if (is_overwritten(change->entries[i]))
            blake2b_add(&hash, &signature, sizeof signature);
    }
    blake2b_end(&hash, digest);
    blake2b_format(digest, proof.text);
    return proof;
}

bool foresight_holds(const struct manifest *change, struct wire_view proof) {
    return wire_is(proof, prove(change).text);
}

static void put_bytes(struct wire_out *out, enum wire_tag tag, int fd, int64_t offset,
                      int64_t size) {
    size_t field = wire_open(out, tag);
    ssize_t got = size ? pread(fd, wire_extend(out, (size_t)size), (size_t)size, offset) : 0;
    out->length -= (size_t)(size - (got < 0 ? 0 : got));
    wire_close(out, field);
}

static void put_contents(const struct restore_request *request, const struct change_entry *entry,
                         const struct place *place, struct wire_out *out) {
    const struct file_state *future = &entry->before;
    bool is_file = place_is(place, S_IFREG);
    if (!is_overwritten(entry) || entry->moved_to ||
        (is_file && place->status.st_size > MAX_SHOWN) ||
        (state_has_content(future) && (future->offset < 0 || future->size > MAX_SHOWN)))
        return;
    auto_fd fd = is_file ? place_open(place, O_RDONLY | O_NONBLOCK) : -1;
    put_bytes(out, TAG_OLD_DATA, fd, 0, is_file ? place->status.st_size : 0);
    put_bytes(out, TAG_DATA, request->data, future->offset,
              state_has_content(future) ? future->size : 0);
}

void foresight_write(const struct restore_request *request, struct wire_out *report) {
    auto_finder finder = FINDER_NONE;
    auto_place place = PLACE_NONE;
    size_t count = 0;
    wire_put_text(report, TAG_PROOF, prove(request->change).text);
    for (; count < request->change->count && count < MAX_ITEMS && report->length < MAX_BYTES;
         count++) {
        const struct change_entry *entry = request->change->entries[count];
        finder_find(&finder, entry, &place);
        size_t item = wire_open(report, TAG_ITEM);
        wire_put_text(report, TAG_PATH, entry->path);
        wire_put_number(report, TAG_MODE, state_of(&place).mode);
        put_contents(request, entry, &place, report);
        wire_close(report, item);
    }
    wire_put_number(report, TAG_MORE, count < request->change->count);
}
