#include "gateway/apps/match.h"
#include "gateway/tools/fan_out.h"
#include "gateway/tools/history/recall.h"
#include "gateway/tools/history/removed.h"
#include "gateway/tools/observe.h"
#include "gateway/tools/since.h"

enum { USUAL_LIMIT = 30, LARGEST_LIMIT = 500 };

struct timeline {
    json_object *events, *peers;
    bool has_apps;
};

static void timeline_clear(void *state) {
    json_object_put(((struct timeline *)state)->events);
    json_object_put(((struct timeline *)state)->peers);
}

static int64_t limit_of(const struct call *call) {
    return json_get(call->arguments, "limit") ? json_get_int(call->arguments, "limit")
                                              : USUAL_LIMIT;
}

static void on_recalled(void *owner, json_object *result, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    json_copy_members(call->result, result);
    call_succeed(call);
}

// One more than is asked for shows whether there are more.
static void recall(struct call *call, json_object *app) {
    recall_start(call, &call->step,
                 &(struct recall_request){
                     call->app->lineage, call->app->name, app,
                     since_read(call->arguments, docker_time(call->services.site->docker)),
                     limit_of(call) + 1, on_recalled, call });
}

static void one_run(struct call *call) {
    if (json_get(call->app->json, "removed"))
        recall(call, NULL);
    else
        inspect_start(call, recall);
}

static const struct tool tool_one = { .name = "recall", .scope = SCOPE_READ, .run = one_run };

static void start_one(struct call *call, const struct app_entry *entry, struct op **slot,
                      inner_done *done, void *owner) {
    inner_start(call, slot,
                &(struct inner_request){ &tool_one, entry, call->arguments, done, owner });
}

// Two gateways of one host tell of the same events.
static void add_events(struct call *call, json_object *result, bool may_repeat) {
    struct timeline *timeline = call->state;
    timeline->has_apps |= json_get(result, "events") != NULL;
    json_each (event, json_get(result, "events"))
        if (!may_repeat)
            json_push(timeline->events, json_object_get(event));
        else if (json_is_object(event))
            json_push_new(timeline->events, event);
    if (json_get_bool(result, "truncated"))
        json_set_bool(call->result, "truncated", true);
}

static void add_own(struct call *call, json_object *own) {
    json_each (item, own)
        add_events(call, json_get(item, "result"), false);
}

static void finish(struct call *call, json_object *own, json_object *unused) {
    const struct timeline *timeline = call->state;
    add_own(call, own);
    json_each (result, timeline->peers)
        add_events(call, result, true);
    recall_sort(timeline->events);
    size_t count = json_length(timeline->events), most = (size_t)limit_of(call);
    if (count > most)
        json_object_array_del_idx(timeline->events, most, count - most);
    json_set_shared(call->result, "events", timeline->events);
    json_set_bool(call->result, "truncated",
                  count > most || json_get_bool(call->result, "truncated"));
    if (json_get_bool(call->result, "truncated"))
        call_note(call, "There are older events; raise limit to see them.");
    struct error unknown;
    match_not_found(json_get_text(call->arguments, "app"), &unknown);
    if (timeline->has_apps || json_get(call->result, "unreachable"))
        call_succeed(call);
    else if (json_get(call->arguments, "project"))
        fan_out_refuse_project(call);
    else
        call_fail(call, &unknown);
}

// Of the removed apps that have had a name, it means the last.
static json_object *find_named(const struct call *call, json_object *removed) {
    auto_free char *name = text_tidy(json_get_text(call->arguments, "app"));
    auto_match match = { name, call->caller->key };
    json_each (json, removed) {
        struct app_entry entry = entry_of(json);
        match_consider(&match, &entry);
    }
    json_object *last = NULL, *found = json_new_array();
    json_each_member (member, match.matches)
        if (json_get_int(json_member_value(member), "removed") >= json_get_int(last, "removed"))
            last = json_member_value(member);
    if (last)
        json_push(found, json_object_get(last));
    return found;
}

static void add_removed(struct call *call, json_object *own, json_object *peers) {
    ((struct timeline *)call->state)->peers = json_object_get(peers);
    add_own(call, own);
    auto_json *removed = call->app ? json_new_array() : removed_list(call);
    auto_json *meant = !call->app && json_get(call->arguments, "app") ? find_named(call, removed)
                                                                      : json_object_get(removed);
    fan_out_start(call, &(struct fan_out_request){ start_one, .done = finish, .entries = meant });
}

static void history_run(struct call *call) {
    struct timeline *timeline = call_new_state(call, sizeof *timeline, timeline_clear);
    timeline->events = json_new_array();
    fan_out_start(
        call, &(struct fan_out_request){ start_one, .done = add_removed, .skips_replaced = true });
}

const struct tool tool_history = {
    .name = "sandbox_history",
    .title = "See what has changed",
    .description =
        "Lists what happened to an app, a project, or with neither all that this key sees, newest "
        "first: each new container with how its image, variables, limits and mounts differ from "
        "the one before; exits, stops, health and removals; and changes to files. It knows apps "
        "that have been removed.",
    .result = "`events` (`time`, `app`, `kind`, and [the fields of that kind](history.md#events)), "
              "and `truncated`. `unreachable` is as for `sandbox_status`.",
    .shape = FAN_OUT_SHAPE
    "truncated:boolean events[]{time app kind container revision:integer "
    "differences[]{field from? to?} exit_code:integer? oom_killed:boolean killed:boolean "
    "count:integer first_time ran_seconds:number health signal snapshot_id change_id key reason "
    "paths[] undoes undone:boolean undoable:boolean of_setup:boolean}",
    .scope = SCOPE_READ,
    .arguments = ARGUMENTS(&argument_app, &argument_project,
                           ARGUMENT("since", ARGUMENT_TEXT, .help = "Such as " SINCE_FORMS),
                           ARGUMENT("limit", ARGUMENT_INTEGER, "Default 30.", 1, LARGEST_LIMIT)),
    .covers_all_apps = true,
    .knows_removed_apps = true,
    .masks = true,
    .uses = USES_ENGINE | USES_APPS | USES_CHANGES | USES_HISTORY,
    .check = since_check,
    .run = history_run,
};
