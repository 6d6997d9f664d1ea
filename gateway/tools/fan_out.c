#include "gateway/tools/fan_out.h"

#include "base/clone_name.h"
#include "base/timer.h"
#include "base/turns.h"
#include "gateway/api/routes.h"
#include "gateway/apps/peer_apps.h"

enum { AT_ONCE = 8, PEER_SECONDS = 30 };

// The apps that all of a key's calls work on at once.
static struct turns inquiries_of_keys = { .width = 4 * (size_t)AT_ONCE };

struct fan_out {
    struct op op;
    struct call *call;
    struct fan_out_request request;
    json_object *entries; // of this host
    size_t next;
    struct list inquiries;
    struct op *listing, *asking_peers;
    json_object *own, *peers, *unreachable;
};

// The work on one app.
struct inquiry {
    struct node node;
    struct fan_out *fan_out;
    struct op *turn, *op;
    struct app_entry entry; // lent from `entries`
};

static void inquiry_free(struct inquiry *inquiry) {
    list_remove(&inquiry->node);
    op_cancel(&inquiry->op);
    op_cancel(&inquiry->turn);
    free(inquiry);
}

static void fan_out_free(struct op *op) {
    struct fan_out *fan_out = CONTAINER_OF(op, struct fan_out, op);
    op_cancel(&fan_out->listing);
    op_cancel(&fan_out->asking_peers);
    list_each (struct inquiry, inquiry, &fan_out->inquiries)
        inquiry_free(inquiry);
    json_object_put(fan_out->entries);
    json_object_put(fan_out->own);
    json_object_put(fan_out->peers);
    json_object_put(fan_out->unreachable);
    free(fan_out);
}

static void fan_out_finish(struct fan_out *fan_out) {
    struct call *call = fan_out->call;
    struct error err;
    if (call->app && !fan_out->request.entries && !json_length(fan_out->own)) {
        match_not_found(json_get_text(call->arguments, "app"), &err);
        call_fail(call, &err);
        return;
    }
    json_set_shared(call->result, "unreachable",
                    json_length(fan_out->unreachable) ? fan_out->unreachable : NULL);
    op_end(&fan_out->op);
    fan_out->request.done(call, fan_out->own, fan_out->peers);
    op_free(&fan_out->op);
}

static void advance(void *owner);

static void on_own_result(void *owner, json_object *result, const struct error *err) {
    struct inquiry *inquiry = owner;
    struct fan_out *fan_out = inquiry->fan_out;
    bool is_gone = err ? err->kind == ERR_APP_NOT_FOUND : !result;
    if (!is_gone && !fan_out->request.goes_on_after_errors && call_failed(fan_out->call, err))
        return;
    if (!is_gone) {
        json_object *item = json_push_object(fan_out->own);
        json_set_shared(item, "entry", inquiry->entry.json);
        json_set_shared(item, "result", result);
        json_set_text(item, "error", err ? err->text : NULL);
    }
    inquiry_free(inquiry);
    advance(fan_out);
}

static void on_turn(void *owner) {
    struct inquiry *inquiry = owner;
    const struct fan_out *fan_out = inquiry->fan_out;
    if (fan_out->request.start)
        fan_out->request.start(fan_out->call, &inquiry->entry, &inquiry->op, on_own_result,
                               inquiry);
    else
        on_own_result(inquiry, inquiry->entry.json, NULL);
}

static bool is_covered(const struct fan_out *fan_out, const struct app_entry *entry,
                       const char *project) {
    const struct call *call = fan_out->call;
    const struct fan_out_request *request = &fan_out->request;
    // A call may name an app that has been removed, which none of these is.
    if (!request->entries && (call->app || json_get(call->arguments, argument_app.name)))
        return call->app;
    return (*project ? entry_is_of_project(entry, project)
                     : request->entries || !clone_id_of(entry->name)) &&
           !(request->skips_finished_tasks && entry->is_finished) &&
           !(request->skips_replaced && history_is_replaced(call->services.history, entry->id));
}

static void advance(void *owner) {
    struct fan_out *fan_out = owner;
    struct call *call = fan_out->call;
    auto_free char *project =
        text_tidy(call->app ? "" : json_get_text_or(call->arguments, "project", ""));
    while (fan_out->next < json_length(fan_out->entries) && fan_out->inquiries.count < AT_ONCE) {
        struct app_entry entry = entry_of(json_at(fan_out->entries, fan_out->next++));
        if (!is_covered(fan_out, &entry, project))
            continue;
        struct inquiry *inquiry = xalloc(sizeof *inquiry);
        *inquiry = (struct inquiry){ .fan_out = fan_out, .entry = entry };
        list_append(&fan_out->inquiries, &inquiry->node);
        turns_wait(&inquiries_of_keys, call->caller->key->digest.hex, &inquiry->turn, on_turn,
                   inquiry);
    }
    if (!fan_out->inquiries.count && !fan_out->listing && !fan_out->asking_peers)
        fan_out_finish(fan_out);
}

static void on_peer_result(void *owner, const char *name, const char *address, json_object *result,
                           const struct error *err) {
    struct fan_out *fan_out = owner;
    if (!err)
        json_push(fan_out->peers, json_object_get(result));
    else if (err->kind != ERR_APP_NOT_FOUND)
        peers_add_unreachable(fan_out->unreachable, name, address, err->text);
}

static void on_peers_answered(void *owner, const struct error *unused) {
    advance(owner);
}

// The quick listing has shown who answers, so only those are given the time that the call takes.
static void on_peers_listed(void *owner, const struct error *unused) {
    struct fan_out *fan_out = owner;
    const struct call *call = fan_out->call;
    const struct caller *caller = call->caller;
    auto_json *missing = peers_unreachable(call->services.peers, caller->key);
    auto_free char *path = xformat(ROUTE_TOOLS "%s", call->tool->name);
    json_each (item, missing)
        json_push(fan_out->unreachable, json_object_get(item));
    peers_ask(call->services.peers, &fan_out->asking_peers,
              &(struct peer_round){ { caller->secret, path, call->arguments, PEER_SECONDS,
                                      .owner = fan_out, .caller = caller },
                                    caller->key,
                                    on_peer_result,
                                    on_peers_answered });
}

static void on_listed(void *owner, const struct error *err) {
    struct fan_out *fan_out = owner;
    struct call *call = fan_out->call;
    const struct local_apps *local_apps = call->services.local_apps;
    if (!err)
        fan_out->entries = local_apps_entries_for(local_apps, call->caller->key);
    else if (call->caller->sees_peers)
        peers_add_unreachable(fan_out->unreachable, local_apps_node(local_apps), call->services.url,
                              err->text);
    else if (call_failed(call, err))
        return;
    advance(fan_out);
}

void fan_out_start(struct call *call, const struct fan_out_request *request) {
    const struct caller *caller = call->caller;
    struct fan_out *fan_out = xalloc(sizeof *fan_out);
    *fan_out = (struct fan_out){ .call = call,
                                 .request = *request,
                                 .own = json_new_array(),
                                 .peers = json_new_array(),
                                 .unreachable = json_new_array() };
    op_begin(&fan_out->op, &call->step, fan_out_free);
    fan_out->entries = json_object_get(request->entries);
    if (call->app && !fan_out->entries)
        json_push(fan_out->entries = json_new_array(), json_object_get(call->app->json));
    if (fan_out->entries) {
        timer_start(&fan_out->listing, 0, advance, fan_out);
        return;
    }
    local_apps_refresh(call->services.local_apps, &fan_out->listing, on_listed, fan_out);
    if (caller->sees_peers)
        peers_refresh(call->services.peers, &fan_out->asking_peers, caller->key, caller->secret,
                      on_peers_listed, fan_out);
}

void fan_out_refuse_project(struct call *call) {
    struct error err;
    error_format(&err, ERR_APP_NOT_FOUND, "this key sees no app of a project '%.200s'",
                 json_get_text(call->arguments, "project"));
    err.advice = ADVICE_LIST_APPS;
    call_fail(call, &err);
}
