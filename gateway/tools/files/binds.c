#include "gateway/tools/files/binds.h"

#include "base/text.h"
#include "base/timer.h"

enum { RUNNER_SECONDS = 5 };

static const enum role asked[] = { ROLE_DEBUGGER, ROLE_SANDBOX };

struct comparison {
    struct op op;
    struct op *step;
    struct call *call;
    struct session *session;
    char *path;
    size_t answers;
    char *inodes[COUNT(asked)]; // NULL where there is no answer
    bool is_replaced, is_newer_than_app;
    binds_done *done;
};

static void comparison_free(struct op *op) {
    struct comparison *comparison = CONTAINER_OF(op, struct comparison, op);
    op_cancel(&comparison->step);
    session_release(comparison->session);
    free(comparison->path);
    free(comparison->inodes[0]);
    free(comparison->inodes[1]);
    free(comparison);
}

static void conclude(void *owner) {
    struct comparison *comparison = owner;
    const char *apps = comparison->inodes[0], *sandboxes = comparison->inodes[1];
    // With no debugger, all that is certain is that the app cannot have what was made after its
    // start.
    bool has_diverged =
        sandboxes && (apps ? !text_is(apps, sandboxes) : comparison->is_newer_than_app);
    op_end(&comparison->op);
    comparison->done(comparison->call, has_diverged              ? BIND_DIVERGED
                                       : comparison->is_replaced ? BIND_REPLACED
                                                                 : BIND_CURRENT);
    op_free(&comparison->op);
}

static void ask_next(struct comparison *comparison);

static void on_identity(void *owner, const struct link_reply *reply, const struct error *err) {
    struct comparison *comparison = owner;
    if (wire_has(reply->fields, TAG_INODE)) {
        comparison->inodes[comparison->answers] = wire_text(reply->fields, TAG_INODE);
        comparison->is_replaced |= wire_number(reply->fields, TAG_REPLACED) != 0;
        comparison->is_newer_than_app = wire_number(reply->fields, TAG_CREATED_US) >
                                        comparison->session->blueprint->app_started / 1000;
    }
    comparison->answers++;
    ask_next(comparison);
}

static void on_ready(void *owner, const struct error *err) {
    struct comparison *comparison = owner;
    struct session *session = comparison->session;
    const struct mount *mount =
        err ? NULL : mounts_at_path(&session->blueprint->mounts, comparison->path);
    bool is_in_app = roles[session->role].joins_processes;
    if (!mount || !(is_in_app || mount->target)) {
        on_identity(comparison, &(struct link_reply){ 0 }, NULL);
        return;
    }
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_PATH, is_in_app ? mount->path : mount->target);
    if (is_in_app)
        wire_put_number(&fields, TAG_IN_APP, true);
    session_ask(session, comparison->call->caller->key->name, &comparison->step, WIRE_READ, &fields,
                RUNNER_SECONDS, on_identity, comparison);
}

static void ask_next(struct comparison *comparison) {
    const struct call *call = comparison->call;
    if (comparison->answers == COUNT(asked)) {
        conclude(comparison);
        return;
    }
    session_release(comparison->session);
    comparison->session =
        session_use(call->services.sessions, call->app_id, asked[comparison->answers]);
    prepare_start(
        comparison->session, &comparison->step,
        &(struct prepare_request){ .is_optional = true, .done = on_ready, .owner = comparison });
}

void binds_compare(struct call *call, const char *path, binds_done *done) {
    const struct mounts *mounts = &call->session->blueprint->mounts;
    const struct role_traits *role = &roles[call->session->role];
    const struct mount *mount = role->joins_processes ? NULL : mounts_at_target(mounts, path);
    mount = mount ? mount : mounts_at_path(mounts, path);
    struct comparison *comparison = xalloc(sizeof *comparison);
    *comparison = (struct comparison){ .call = call,
                                       .path = xstrdup(mount ? mount->path : NULL),
                                       .done = done };
    op_begin(&comparison->op, &call->step, comparison_free);
    if (mount && text_is(mount->type, "bind") && role->joins_app)
        ask_next(comparison);
    else
        timer_start(&comparison->step, 0, conclude, comparison);
}

bool binds_is_apps_view(const struct call *call, enum bind_state state) {
    return state != BIND_DIVERGED || roles[call->session->role].joins_processes;
}

const char *binds_remark(const struct call *call, enum bind_state state) {
    if (state == BIND_CURRENT)
        return NULL;
    if (binds_is_apps_view(call, state))
        return "is the app's own view, but its source on the host has been replaced and differs. A "
               "restart of the app mounts the host's, and drops any change made here";
    return "is the host's file, which was replaced after the app started and differs from the "
           "app's. The app gets this one only with a restart";
}
