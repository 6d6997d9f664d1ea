// An approval's row, as its own key and as an admin are told of it. Pure.
#pragma once

#include "base/error.h"
#include "base/json.h"

#define APPROVAL_STATE_SHAPE "id state expires running:boolean decided_by message grant_ends"
#define APPROVAL_SHAPE                                                           \
    APPROVAL_STATE_SHAPE                                                         \
    " time key app node tool command path target reason in arguments{...} file " \
    "diff live_input:boolean truncated:boolean"

extern const struct error approval_not_found;

// Whether it is pending, or approved and still running.
bool approval_is_open(json_object *row);

// Both give a reference, with the fields of the shapes above.
json_object *approval_describe_state(json_object *row);
json_object *approval_describe(json_object *row, const char *node);

// Gives the call's key what there is so far: `approval`, and the call's own result once it has run.
// Fails with its own error, or with the reason that it will not run.
int approval_answer(json_object *row, json_object *result, struct error *err);
