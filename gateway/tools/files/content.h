// Makes the `content` of a read from parts of a file. It is masked first, and then searched and
// cut. That is slow, so it is done a piece in each turn of the loop.
#pragma once

#include "gateway/call/call.h"

struct content_request {
    const struct blueprint *blueprint; // which has the app's secrets
    int64_t size;                      // of the file
    size_t most;
    int64_t offset, searched; // where the read began, and how far a search has looked
    void (*then)(struct call *call);
};

// Uses call->step. The result has the file's `path`, and gains its content and range. The call is
// failed if exact bytes would show a secret to a key that only reads.
void content_start(struct call *call, const struct content_request *request);
// Call it at once after that, for each part. `bytes` are the file's from `offset` on, and are
// copied. Those before `start` only help to find secrets.
void content_add(struct call *call, struct wire_view bytes, int64_t offset, int64_t start);

void content_set_range(struct call *call, int64_t size, int64_t offset, int64_t next);
