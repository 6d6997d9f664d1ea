// Receives a bundle. Nothing at the target changes until all of it has arrived.
#pragma once

#include "common/files/merge.h"
#include "common/files/stage.h"

struct unpack_request {
    struct place_request target; // with a slash at its end, it must be a folder
    const char *name;            // that the copy gets if the target is a folder; "" for none
    struct merge_rules rules;
    mode_t umask; // the process's own
    // Optional: takes a single file's content as it comes. Returns -1 and sets errno on failure.
    int (*sink)(void *owner, const char *data, size_t length);
    void *owner;
};

struct unpack {
    struct unpack_request request;
    struct wire_out input;
    struct place target;
    struct stage stage;
    bool has_begun, is_sunk, is_whole;
    int64_t size; // the sender's estimate
};

// What the request points to must outlive it.
void unpack_open(struct unpack *unpack, const struct unpack_request *request);
int unpack_feed(struct unpack *unpack, const char *data, size_t length, struct problem *problem);

// Puts the copy in place, if it is whole.
int unpack_finish(struct unpack *unpack, struct problem *problem);

void unpack_close(struct unpack *unpack);
#define auto_unpack __attribute__((cleanup(unpack_close))) struct unpack
