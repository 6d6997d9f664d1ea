#include "runner/journal/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/files/attributes.h"
#include "common/files/descriptor.h"

static char block[64 * 1024];

// It collides, and so only checks what version 0.2 stored.
static uint64_t weak_digest(uint64_t digest, size_t length) {
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word = 0;
        memcpy(&word, block + at, length - at < 8 ? length - at : 8);
        digest = (digest ^ word) * UINT64_C(0x9E3779B97F4A7C15) + 1;
        digest ^= digest >> 29;
    }
    return digest;
}

struct hashing {
    struct file_state *state; // whose proof says how
    struct blake2b hash;
    uint64_t weak;
};

static struct hashing begin_hashing(struct file_state *state) {
    struct hashing hashing = { state };
    blake2b_begin(&hashing.hash);
    return hashing;
}

static void hash_block(struct hashing *hashing, size_t length) {
    if (hashing->state->proof == PROOF_DIGEST)
        blake2b_add(&hashing->hash, block, length);
    else
        hashing->weak = weak_digest(hashing->weak, length);
}

static void end_hashing(struct hashing *hashing) {
    if (hashing->state->proof == PROOF_DIGEST)
        blake2b_end(&hashing->hash, hashing->state->mark);
    else
        wire_store((char *)hashing->state->mark, sizeof hashing->weak, hashing->weak);
}

static ssize_t read_block(int fd, int64_t offset, int64_t left) {
    size_t wanted = left < (int64_t)sizeof block ? (size_t)left : sizeof block, length = 0;
    for (ssize_t got = 1; got && length < wanted; length += (size_t)got)
        if ((got = pread(fd, block + length, wanted - length, offset + (int64_t)length)) < 0)
            return -1;
    return (ssize_t)length;
}

// Reads up to the state's size from `from` on, and gives it the size and digest of what came.
static int pass_through(struct file_state *state, int in, int64_t from, int out) {
    int64_t done = 0;
    struct hashing hashing = begin_hashing(state);
    for (ssize_t got; done < state->size && (got = read_block(in, from + done, state->size - done));
         done += got) {
        if (got < 0 || (out >= 0 && descriptor_write(out, block, (size_t)got) < 0))
            return -1;
        hash_block(&hashing, (size_t)got);
    }
    end_hashing(&hashing);
    state->size = done;
    return 0;
}

struct file_state state_of(const struct place *place) {
    const struct stat *status = &place->status;
    if (place->file < 0 || place_is(place, S_IFSOCK))
        return (struct file_state){ .offset = -1 };
    return (struct file_state){ status->st_mode, status->st_uid, status->st_gid,
                                .size = status->st_size, .offset = -1 };
}

// It is never 0.
static uint64_t short_digest(const void *data, size_t length) {
    struct blake2b hash;
    unsigned char digest[BLAKE2B_SIZE];
    blake2b_begin(&hash);
    blake2b_add(&hash, data, length);
    blake2b_end(&hash, digest);
    return wire_load((const char *)digest, sizeof(uint64_t)) | 1;
}

int state_read_attributes(struct file_state *state, const struct place *place,
                          struct wire_out *attributes) {
    auto_wire unkept = { 0 };
    attributes = attributes ? attributes : &unkept;
    if (!state->mode || attributes_read(place, attributes) < 0)
        return state->mode ? -1 : 0;
    state->attributes = short_digest(attributes->data, attributes->length);
    return 0;
}

static int digest_link(struct file_state *state, const struct place *place, int copy) {
    ssize_t length = readlinkat(place->file, "", block, PATH_MAX - 1);
    if (length < 0)
        return -1;
    state->size = length;
    struct hashing hashing = begin_hashing(state);
    hash_block(&hashing, (size_t)length);
    end_hashing(&hashing);
    return copy < 0 ? 0 : descriptor_write(copy, block, (size_t)length);
}

int state_prove(struct file_state *state, const struct place *place, enum proof proof, int copy) {
    state->proof = state_has_content(state) ? proof : PROOF_NONE;
    memset(state->mark, 0, sizeof state->mark);
    if (state->proof == PROOF_TIME)
        wire_store((char *)state->mark, sizeof(uint64_t),
                   (uint64_t)place->status.st_mtim.tv_sec * 1000000000 +
                       (uint64_t)place->status.st_mtim.tv_nsec);
    if (!state_has_digest(state))
        return 0;
    if (copy >= 0 && lseek(copy, state->offset, SEEK_SET) < 0)
        return -1;
    if (S_ISLNK(state->mode))
        return digest_link(state, place, copy);
    auto_fd fd = state->size ? place_open(place, O_RDONLY | O_NONBLOCK) : -1;
    return state->size && fd < 0 ? -1 : pass_through(state, fd, 0, copy);
}

bool state_matches(const struct file_state *expected, const struct place *place) {
    struct file_state now = state_of(place);
    return (!expected->proof || now.size == expected->size) &&
           state_prove(&now, place, expected->proof, -1) == 0 && state_same_content(&now, expected);
}

static int add_name(struct place *child, void *context, struct problem *problem) {
    *(uint64_t *)context +=
        state_of(child).mode ? short_digest(child->name, strlen(child->name)) : 0;
    return 0;
}

uint64_t state_likeness(const struct place *place) {
    uint64_t sum = 1;
    if (place_is(place, S_IFDIR))
        return place_each_child(place, add_name, &sum, &(struct problem){ 0 }) < 0 ? 0 : sum;
    struct file_state start = state_of(place);
    start.size = start.size < (int64_t)sizeof block ? start.size : (int64_t)sizeof block;
    return state_prove(&start, place, PROOF_DIGEST, -1) < 0
               ? 0
               : short_digest(start.mark, sizeof start.mark) + (uint64_t)place->status.st_size;
}

int state_write_copy(const struct file_state *state, int data, int out) {
    struct file_state found = *state;
    if (state->offset >= 0 && pass_through(&found, data, state->offset, out) < 0)
        return -1;
    errno = EIO;
    return state->offset >= 0 && state_same_content(state, &found) ? 0 : -1;
}

bool state_is_copied(const struct file_state *state, int data) {
    return state_write_copy(state, data, -1) == 0;
}

static bool find_whole(struct place *place, const char *path, size_t root_length) {
    struct place_request request = { path, root_length, "find", .stops_at_link = true };
    struct problem ignored;
    // It stops early at a link on the way.
    if (place_resolve(place, &request, &ignored) == 0 && strcmp(place->path, path) == 0)
        return true;
    place_close(place);
    return false;
}

bool finder_find(struct finder *finder, const struct change_entry *entry, struct place *place) {
    const char *name = strrchr(entry->path, '/') + 1;
    if (!entry->path[entry->root_length])
        return find_whole(place, entry->path, entry->root_length);
    char folder[PATH_MAX];
    int length = (int)(name - entry->path);
    snprintf(folder, sizeof folder, "%.*s", length > 1 ? length - 1 : 1, entry->path);
    if (!finder->has_folder || strcmp(finder->folder.path, folder) != 0)
        finder->has_folder = find_whole(&finder->folder, folder, entry->root_length) &&
                             place_is(&finder->folder, S_IFDIR);
    if (finder->has_folder && place_child(place, &finder->folder, name) == 0)
        return true;
    place_close(place);
    return false;
}

void finder_close(struct finder *finder) {
    place_close(&finder->folder);
    finder->has_folder = false;
}
