#include "gateway/dispatch/approved.h"

#include <stdio.h>

struct approved {
    struct approvals *approvals;
    struct approval approval;
    struct caller caller;
    struct op *dispatch;
};

static void on_done(void *owner, json_object *result, const struct error *err) {
    struct approved *approved = owner;
    approvals_finish(approved->approvals, approved->approval.id, result, err);
    caller_free(&approved->caller);
    json_object_put(approved->approval.row);
    free(approved);
}

void approved_start(struct dispatcher *dispatcher, const struct tool *tool,
                    const struct approval *approval) {
    json_object_get(approval->row);
    struct key *key = keyring_find(dispatcher->keyring, approval->key_digest);
    struct approved *approved = xalloc(sizeof *approved);
    *approved = (struct approved){ dispatcher->services.approvals,
                                   *approval,
                                   { key ? key_keep(key) : NULL, .via = approval->via } };
    snprintf(approved->caller.peer, sizeof approved->caller.peer, "%s", approval->peer);
    if (!tool || !key || !approval->arguments) {
        on_done(
            approved, NULL,
            &(struct error){ ERR_UNAVAILABLE,
                             "the call did not run, since its key or its stored form is gone" });
        return;
    }
    json_set_text(approval->arguments, argument_app.name, approval->app_id);
    dispatch_start(dispatcher, &approved->dispatch,
                   &(struct dispatch_request){ .caller = &approved->caller,
                                               .tool = tool,
                                               .arguments = approval->arguments,
                                               .is_for_model = approval->is_for_model,
                                               .approval = *approval,
                                               .done = on_done,
                                               .owner = approved });
}
