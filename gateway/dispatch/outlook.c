#include "gateway/dispatch/outlook.h"

#include "docker/containers.h"
#include "gateway/call/inner.h"

struct outlook {
    struct op op;
    struct op *step;
    struct approval approval; // whose row it keeps
    struct caller caller;
    struct call outer; // as far as an inner call needs it, with the held call's tool
    op_done *done;
    void *owner;
};

static void outlook_free(struct op *op) {
    struct outlook *outlook = CONTAINER_OF(op, struct outlook, op);
    op_cancel(&outlook->step);
    caller_free(&outlook->caller);
    json_object_put(outlook->approval.row);
    free(outlook);
}

static void outlook_end(struct outlook *outlook, const struct error *err) {
    op_end(&outlook->op);
    outlook->done(outlook->owner, err);
    op_free(&outlook->op);
}

static void on_previewed(void *owner, json_object *preview, const struct error *err) {
    static const struct error changed = {
        ERR_CHANGED_SINCE, "what it would change is no longer as it was when the call was made"
    };
    struct outlook *outlook = owner;
    bool is_same = text_is(json_get_text(preview, "proof"), outlook->approval.proof);
    outlook_end(outlook, err ? err : is_same ? NULL : &changed);
}

// A configure's plan takes containers to make, which is too much for a question that is repeated.
static void on_app(void *owner, const struct docker_reply *reply, const struct error *err) {
    static const struct error down = { ERR_APP_NOT_RUNNING, "the app is not running" };
    struct outlook *outlook = owner;
    const struct approval *approval = &outlook->approval;
    const struct tool *tool = outlook->outer.tool;
    struct app_entry app =
        entry_of(json_get(outlook->outer.services.local_apps->entries, approval->app_id));
    const struct key *key = outlook->caller.key;
    bool can_tell =
        !err && tool && app.json && approval->arguments && key && key->scope >= tool->scope;
    if (can_tell && tool->needs_sandbox &&
        !json_get_bool(approval->arguments, argument_rescue.name) &&
        !state_is_up(container_state(reply->json))) {
        outlook_end(outlook, &down);
    } else if (can_tell && tool->has_preview && tool->scope == SCOPE_WRITE && approval->proof) {
        inner_start(&outlook->outer, &outlook->step,
                    &(struct inner_request){ tool, &app, approval->arguments, on_previewed, outlook,
                                             .is_preview = true });
    } else {
        outlook_end(outlook, NULL);
    }
}

void outlook_start(struct dispatcher *dispatcher, struct op **slot, const struct tool *tool,
                   const struct approval *approval, op_done *done, void *owner) {
    struct outlook *outlook = xalloc(sizeof *outlook);
    struct key *key = keyring_find(dispatcher->keyring, approval->key_digest);
    *outlook =
        (struct outlook){ .approval = *approval,
                          .caller = { key ? key_keep(key) : NULL },
                          .outer = { tool, &outlook->caller, .services = dispatcher->services },
                          .done = done,
                          .owner = owner };
    json_object_get(approval->row);
    op_begin(&outlook->op, slot, outlook_free);
    docker_inspect(dispatcher->services.site->docker, &outlook->step, approval->app_id, on_app,
                   outlook);
}
