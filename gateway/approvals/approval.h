// A call that waits for approval, or once did, as its row has it. Pure.
#pragma once

#include "base/json.h"

enum approval_state {
    APPROVAL_PENDING,
    APPROVAL_APPROVED,
    APPROVAL_DENIED,
    APPROVAL_EXPIRED,
    APPROVAL_WITHDRAWN, // by its key
    APPROVAL_CANCELLED, // with its key or its app
};
extern const char *const approval_states[];

// All is lent from `row`, which is NULL if there is no such approval. A query may leave some out.
struct approval {
    json_object *row;
    const char *id, *app, *app_id, *key_digest, *decided_by, *message;
    enum approval_state state;
    int64_t time, expires, grant_ends;
    bool is_stream, is_running;
    // The column `summary`, as the audit wants it.
    const char *key, *peer, *via, *tool;
    json_object *details;
    // The column `request`, which is dropped once it is decided.
    json_object *arguments, *diff, *visible_to_app;
    const char *file, *proof; // these and the diff are its preview
    bool is_for_model, has_live_input;
    json_object *outcome; // { result }, or an error as the API has it
};
struct approval approval_of(json_object *row);

#define APPROVAL_STATE_SHAPE "id state expires running:boolean decided_by message grant_ends"
#define APPROVAL_SHAPE                                                                  \
    APPROVAL_STATE_SHAPE                                                                \
    " time key app node tool command path target action reason in arguments{...} file " \
    "diff visible_to_app:boolean live_input:boolean truncated:boolean"

extern const struct error approval_not_found;

// Whether it is pending, or approved and still running.
bool approval_is_open(const struct approval *approval);

// For its own key, and for an admin. Both give a reference, with the fields of the shapes above.
json_object *approval_describe_state(const struct approval *approval);
json_object *approval_describe(const struct approval *approval, const char *node);

// Gives the call's key what there is so far: `approval`, and the call's own result once it has run.
// Fails with its own error, or with the reason that it will not run.
int approval_answer(const struct approval *approval, json_object *result, struct error *err);
