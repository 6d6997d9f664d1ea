// Makes the `content` of a read from parts of a file. It is masked first, and then searched and
// cut.
#pragma once

#include "gateway/call/call.h"
#include "gateway/filter/mask.h"

struct content {
    struct call *call;
    struct masker masker;
    int64_t size;
    size_t most;
    struct buf text;
    int64_t next; // the offset after what has been taken
    bool is_full, is_base64, has_secret;
};

// The result has the file's `path`. Every one that is begun is finished.
struct content content_begin(struct call *call, const struct blueprint *blueprint, int64_t size,
                             size_t most);
// `bytes` are the file's from `offset` on. Those before `start` only help to find secrets.
void content_add(struct content *content, struct wire_view bytes, int64_t offset, int64_t start);
// Sets `content` and `encoding`. Fails if exact bytes would show a secret to a key that only reads.
int content_finish(struct content *content, struct error *err);
