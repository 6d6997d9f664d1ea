// Runs a tool that the key may use as a part of another call, with that call's key and services.
// One that changes something is audited, as a call of its own that is `part_of` the other.
#pragma once

#include "gateway/call/call.h"

// The result is lent, and NULL after an error.
typedef void inner_done(void *owner, json_object *result, const struct error *err);

struct inner_request {
    const struct tool *tool;
    const struct app_entry *app;
    json_object *arguments; // as arguments_read would give them
    inner_done *done;
    void *owner;
    // See struct call. The input outlives the operation.
    bool is_preview;
    const void *input;
};

// The outer call outlives the operation.
void inner_start(const struct call *outer, struct op **slot, const struct inner_request *request);
