#include "gateway/dispatch/approved.h"

#include <stdio.h>

struct approved {
    struct approvals *approvals;
    json_object *row;
    struct caller caller;
    struct op *dispatch;
};

static void on_done(void *owner, json_object *result, const struct error *err) {
    struct approved *approved = owner;
    approvals_finish(approved->approvals, json_get_text(approved->row, "id"), result, err);
    caller_free(&approved->caller);
    json_object_put(approved->row);
    free(approved);
}

void approved_start(struct dispatcher *dispatcher, const struct tool *tool, json_object *row) {
    json_object *summary = json_get(row, "summary"), *request = json_get(row, "request");
    struct key *key = keyring_find(dispatcher->keyring, json_get_text(row, "key_digest"));
    struct approved *approved = xalloc(sizeof *approved);
    *approved =
        (struct approved){ dispatcher->services.approvals,
                           json_object_get(row),
                           { key ? key_keep(key) : NULL, .via = json_get_text(summary, "via") } };
    snprintf(approved->caller.peer, sizeof approved->caller.peer, "%s",
             json_get_text_or(summary, "peer", ""));
    if (!tool || !key || !request) {
        on_done(
            approved, NULL,
            &(struct error){ ERR_UNAVAILABLE,
                             "the call did not run, since its key or its stored form is gone" });
        return;
    }
    json_set_shared(json_get(request, "arguments"), argument_app.name, json_get(row, "app_id"));
    dispatch_start(
        dispatcher, &approved->dispatch,
        &(struct dispatch_request){ .caller = &approved->caller,
                                    .tool = tool,
                                    .arguments = json_get(request, "arguments"),
                                    .is_for_model = json_get_bool(request, "is_for_model"),
                                    .approval = row,
                                    .done = on_done,
                                    .owner = approved });
}
