#include "reconcile/status.h"
#include "api/routes.h"
#include "gateway/apps/peer_apps.h"
#include "gateway/call/call.h"

enum { AT_ONCE = 8, PEER_SECONDS = 10 };

// One question that is out: to the Engine about an app, or to a peer.
struct inquiry {
    struct node node;
    struct call *call;
    struct op *op;
    json_object *entry; // lent from `entries`
    char *address, *node_name;
};

struct status {
    json_object *entries; // of this host
    size_t next, inspecting;
    struct list inquiries;
    struct op *listing, *asking_peers;
    json_object *apps, *unreachable;
};

static void inquiry_free(struct inquiry *inquiry) {
    list_remove(&inquiry->node);
    op_cancel(&inquiry->op);
    free(inquiry->address);
    free(inquiry->node_name);
    free(inquiry);
}

static void status_clear(void *state) {
    struct status *status = state;
    op_cancel(&status->listing);
    op_cancel(&status->asking_peers);
    list_each (struct inquiry, inquiry, &status->inquiries)
        inquiry_free(inquiry);
    json_object_put(status->entries);
    json_object_put(status->apps);
    json_object_put(status->unreachable);
}

static struct inquiry *inquiry_new(struct call *call) {
    struct status *status = call->state;
    struct inquiry *inquiry = xalloc(sizeof *inquiry);
    inquiry->call = call;
    list_append(&status->inquiries, &inquiry->node);
    return inquiry;
}

static int by_name(const void *a, const void *b) {
    json_object *first = *(json_object *const *)a, *second = *(json_object *const *)b;
    int order = strcmp(json_get_text_or(first, "app", ""), json_get_text_or(second, "app", ""));
    return order ? order
                 : strcmp(json_get_text_or(first, "id", ""), json_get_text_or(second, "id", ""));
}

static void status_finish(struct call *call) {
    struct status *status = call->state;
    struct error err;
    if (call->app && !json_length(status->apps)) {
        match_not_found(json_get_text(call->arguments, "app"), &err);
        call_fail(call, &err);
        return;
    }
    // Two gateways of one host list the same apps.
    json_object_array_sort(status->apps, by_name);
    json_object *apps = json_set_array(call->result, "apps"), *before = NULL;
    json_each (app, status->apps) {
        if (by_name(&app, &before) != 0)
            json_push(apps, json_object_get(app));
        before = app;
    }
    json_set_shared(call->result, "unreachable",
                    json_length(status->unreachable) ? status->unreachable : NULL);
    call_succeed(call);
}

static void status_advance(struct call *call);

static void on_status(void *owner, json_object *described, const struct error *err) {
    struct inquiry *inquiry = owner;
    struct call *call = inquiry->call;
    struct status *status = call->state;
    if (described && key_reaches(call->caller->key, json_get_text(described, "app"))) {
        for (const char *const *field = WORDS("project", "service", "slot", "node"); *field;
             field++)
            json_set_shared(described, *field, json_get(inquiry->entry, *field));
        json_push(status->apps, json_object_get(described));
    }
    inquiry_free(inquiry);
    status->inspecting--;
    if (!call_failed(call, err))
        status_advance(call);
}

static void status_advance(struct call *call) {
    struct status *status = call->state;
    while (status->next < json_length(status->entries) && status->inspecting < AT_ONCE) {
        status->inspecting++;
        struct inquiry *inquiry = inquiry_new(call);
        inquiry->entry = json_at(status->entries, status->next++);
        const char *id = json_get_text(inquiry->entry, "id");
        const struct session *session = session_find(call->services.sessions, id);
        status_start(call->services.site, &inquiry->op, id, session ? session->failure : NULL,
                     on_status, inquiry);
    }
    if (!status->inquiries.count && !status->listing && !status->asking_peers)
        status_finish(call);
}

static void on_peer_status(void *owner, json_object *result, const struct error *err) {
    struct inquiry *inquiry = owner;
    struct call *call = inquiry->call;
    struct status *status = call->state;
    json_each (app, json_get(result, "apps"))
        if (json_is_object(app))
            json_push(status->apps, json_object_get(app));
    if (err)
        peers_add_unreachable(status->unreachable, inquiry->node_name, inquiry->address, err->text);
    inquiry_free(inquiry);
    status_advance(call);
}

// The quick listing has shown who answers, so only those are given the time that a status takes.
static void on_peers_listed(void *owner, const struct error *unused) {
    struct call *call = owner;
    struct status *status = call->state;
    const struct caller *caller = call->caller;
    auto_json *missing = peers_unreachable(call->services.peers, caller->key);
    auto_json *no_arguments = json_new_object();
    json_each (item, missing)
        json_push(status->unreachable, json_object_get(item));
    list_each (struct peer, peer, &call->services.peers->all) {
        if (!peer_has_apps(peer, caller->key))
            continue;
        struct inquiry *inquiry = inquiry_new(call);
        inquiry->address = xstrdup(peer->address);
        inquiry->node_name = xstrdup(peer_name(peer));
        peer_ask(peer, &inquiry->op,
                 &(struct peer_request){ caller->secret, ROUTE_TOOLS "sandbox_status", no_arguments,
                                         PEER_SECONDS, on_peer_status, inquiry });
    }
    status_advance(call);
}

static void on_listed(void *owner, const struct error *err) {
    struct call *call = owner;
    struct status *status = call->state;
    const struct local_apps *local_apps = call->services.local_apps;
    if (!err)
        status->entries = local_apps_entries_for(local_apps, call->caller->key);
    else if (call->caller->sees_peers)
        peers_add_unreachable(status->unreachable, local_apps_node(local_apps), call->services.url,
                              err->text);
    else if (call_failed(call, err))
        return;
    status_advance(call);
}

static void status_run(struct call *call) {
    const struct caller *caller = call->caller;
    struct status *status = call_new_state(call, sizeof *status, status_clear);
    status->apps = json_new_array();
    status->unreachable = json_new_array();
    if (call->app) {
        status->entries = json_new_array();
        json_push(status->entries, json_object_get(call->app));
        status_advance(call);
        return;
    }
    local_apps_refresh(call->services.local_apps, &status->listing, on_listed, call);
    if (caller->sees_peers)
        peers_refresh(call->services.peers, &status->asking_peers, caller->key, caller->secret,
                      on_peers_listed, call);
}

const struct tool tool_status = {
    .name = "sandbox_status",
    .title = "List apps and their sandboxes",
    .description =
        "Lists the apps (Docker containers) that this key can reach, and for each whether its "
        "sandbox is running or why not, its limits, and which of the app's mounts it shares, at "
        "what path. Start here. Without `app` it lists all. It creates nothing.",
    .result = "`apps`, each with `app`, `id`, `node`, `project`, `service`, `slot`, `app_state`, "
              "`state` (`running`, `stopped`, `pending` or `error`), `reason`, `outdated` "
              "(settings have changed; `sandbox_reset` applies them), `sandbox`, `image`, `user`, "
              "`profile`, `network`, `limits`, and `mounts` (`path`, `type`, `status` of `shared`, "
              "`moved` or `withheld`, `sandbox_path`, `read_only`, `reason`). `unreachable` lists "
              "the nodes that did not answer, if there are any.",
    .scope = SCOPE_READ,
    .arguments = ARGUMENTS(&argument_app),
    .covers_all_apps = true,
    .uses = USES_ENGINE | USES_SANDBOX | USES_APPS,
    .run = status_run,
};
