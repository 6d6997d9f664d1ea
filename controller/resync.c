#include "controller/resync.h"

#include "base/text.h"

struct resync {
    struct op op;
    struct apps *apps;
    struct op *request;
    bool thorough;
    op_done *done;
    void *owner;
};

static void resync_free(struct op *op) {
    struct resync *resync = CONTAINER_OF(op, struct resync, op);
    op_cancel(&resync->request);
    free(resync);
}

static void note_sandbox(struct app *app, json_object *container, enum role role) {
    struct listed *listed = &app->listed;
    listed->by_listing = true;
    app->is_included |= sandbox_is_of_included(container_labels(container));
    if (roles[role].joins_processes && container_state(container) == STATE_PAUSED)
        apps_tidy(app, role);
    if (roles[role].is_on_demand) {
        listed->has_on_demand = true;
        return;
    }
    listed->sandbox = container_state(container);
    listed->is_blind |= text_is(container_network_mode(container), "none");
}

static void on_container(void *owner, json_object *container) {
    struct apps *apps = ((struct resync *)owner)->apps;
    const char *id = container_id(container), *name = container_name(container);
    json_object *labels = container_labels(container);
    enum role role;
    const char *served = sandbox_app_id(name, labels, &role);
    if (served) {
        note_sandbox(apps_get(apps, served), container, role);
        return;
    }
    if (!text_is_hex(id, ID_LENGTH))
        return;
    if (container_is_unreadable(container)) {
        apps_note_unreadable(apps, id, name);
        return;
    }
    apps_check_labels(apps, id, name, labels);
    bool opted_in = container_is_app(apps->site->policy, name, labels);
    struct app *app = opted_in ? apps_get(apps, id) : apps_find(apps, id);
    if (!app)
        return;
    xreplace(&app->name, xstrdup(name));
    app->listed.by_listing = true;
    app->listed.app = container_state(container);
    app->listed.opted_in = opted_in;
    app->listed.is_finished_task = container_is_finished_task(container);
    app->listed.is_blind |= !container_has_address(container);
}

static bool needs_pass(const struct app *app, bool thorough) {
    const struct listed *listed = &app->listed;
    bool is_wanted = listed->opted_in || (app->is_included && listed->sandbox != STATE_ABSENT);
    struct observed seen = { .app = listed->app,
                             .sandbox = listed->sandbox,
                             .app_is_over = listed->is_finished_task || !is_wanted };
    if (!listed->by_listing)
        return app->key.state == KEY_IDLE; // only a pass that is owed no other can forget it
    if (observed_app_is_gone(&seen))
        return listed->sandbox != STATE_ABSENT || listed->has_on_demand;
    if (thorough)
        return true;
    // Labels never change, so a refusal stands.
    if (app->state == APP_REFUSED && state_is_up(listed->app) && !state_is_up(listed->sandbox))
        return false;
    return decide(&seen, &(struct attempts){ 0 }).step != STEP_NONE ||
           (listed->is_blind && state_is_up(listed->sandbox));
}

static void on_listed(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct resync *resync = owner;
    list_each (struct app, app, &resync->apps->all)
        if (!err && needs_pass(app, resync->thorough))
            apps_enqueue(app, PRIORITY_NONE);
    op_end(&resync->op);
    resync->done(resync->owner, err);
    op_free(&resync->op);
}

void resync_start(struct apps *apps, struct op **slot, bool thorough, op_done *done, void *owner) {
    struct resync *resync = xalloc(sizeof *resync);
    *resync = (struct resync){ .apps = apps, .thorough = thorough, .done = done, .owner = owner };
    op_begin(&resync->op, slot, resync_free);
    list_each (struct app, app, &apps->all)
        app->listed = (struct listed){ 0 };
    docker_list(apps->site->docker, &resync->request, 0, on_container, on_listed, resync);
}
