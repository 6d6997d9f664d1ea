// Writes the notice of an app's trouble, with its findings and its last revision.
#pragma once

#include "gateway/call/inner.h"

struct bulletin_request {
    const char *name, *what;     // such as "it exited with code 3"
    const struct app_entry *app; // NULL if its container has gone
    // The notice is lent. It has the diagnosis's `verdict`, if there was one in time.
    void (*done)(void *owner, json_object *notice);
    void *owner;
};

// The outer call outlives the operation.
void bulletin_start(const struct call *outer, struct op **slot,
                    const struct bulletin_request *request);
// Gives a reference to a notice that has `kind`, `app` and `node`, and begins its text with those.
json_object *bulletin_begin(const struct call *outer, const char *kind, const char *name,
                            struct buf *text);
