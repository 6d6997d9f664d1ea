#include "gateway/tools/configure/rehearsal.h"

#include "gateway/configure/edit.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/configure/applying.h"
#include "gateway/tools/configure/plan.h"
#include "gateway/tools/configure/replace.h"
#include "gateway/tools/configure/safeguards.h"
#include "gateway/tools/control/news.h"
#include "gateway/tools/control/ready.h"
#include "gateway/tools/copies/cloning.h"

enum { LIFETIME = 3600 };

bool rehearsal_is_wanted(struct call *call) {
    return json_get_bool(call->arguments, "rehearse");
}

static void add_clone_subjects(struct call *call) {
    sources_begin(call, SOURCES_FOR_CLONE);
    safeguards_add_subjects(call, true);
    stages_next(call);
}

static json_object *find_member(const struct call *call, json_object *subject) {
    json_each (member, plan_members(call))
        if (json_object_equal(json_get(member, "id"), json_get(subject, "id")) &&
            json_get_bool(member, "is_replaced"))
            return member;
    return NULL;
}

// The clone's mounts are where the edit puts them.
static void follow_edit(struct call *call, json_object *subject, json_object *edit) {
    json_each (source, json_get(call->memory, "sources"))
        json_each (user, json_get(source, "users")) {
            const char *path = json_get_text(user, "path");
            json_object *move = edit_move_from(edit, path),
                        *there = edit_mount_at(json_get(edit, "mounts"), path);
            if (json_object_equal(json_get(user, "id"), json_get(subject, "id")) &&
                (move || (there && !json_get_bool(there, "stays"))))
                json_set_text(user, "path", move ? json_get_text(move, "path") : "");
        }
    json_each (mount, json_get(edit, "mounts")) {
        json_object *volume =
            json_get(json_get(call->scratch, "volumes"), json_get_text_or(mount, "source", ""));
        auto_json *added = json_new_object();
        json_set_shared(added, "path", json_get(mount, "path"));
        json_set_shared(added, "volume", json_get(volume, "Name"));
        json_set_shared(added, "source", json_get(volume, "Mountpoint"));
        if (volume && !json_get(mount, "from") && !json_get_bool(mount, "stays"))
            sources_add(call, subject, added);
    }
}

static void apply_edit(struct call *call) {
    json_object *subject = stages_item(call), *member = find_member(call, subject);
    if (member) {
        for (const char *const *name = WORDS("request", "mounts", "carried"); *name; name++)
            json_set_shared(subject, *name, json_get(member, *name));
        json_set_shared(subject, "image", json_get(plan_facts(call, member), "new_image"));
        follow_edit(call, subject, json_get(member, "edit"));
    }
    stages_next(call);
}

static void begin_clone(struct call *call) {
    cloning_begin(call, LIFETIME);
}

static const struct sequence planning = { (const struct stage[]){
    { add_clone_subjects },
    { .part = &sources_listing },
    { apply_edit, "subjects" },
    { .part = &sources_finding_writers },
    { begin_clone },
    { 0 },
} };

static bool is_to_judge(struct call *call) {
    json_object *rehearsal = json_get(call->result, "rehearsal");
    return find_member(call, stages_item(call)) &&
           (!rehearsal || json_get_bool(rehearsal, "ready"));
}

static void on_logs(struct call *call, bool has_error) {
    plan_move_to_outcome(call, json_get(call->result, "rehearsal"));
    stages_next(call);
}

static void on_judged(struct call *call, json_object *clone, struct judgement judgement) {
    json_object *rehearsal = json_set_object(call->result, "rehearsal");
    ready_describe(rehearsal, call->app->name, clone, judgement);
    json_object_object_del(rehearsal, "compose");
    json_set_shared(rehearsal, "error", json_get(stages_item(call), "start_error"));
    if (judgement.readiness == READINESS_UNKNOWN)
        json_set_format(rehearsal, "error", "it cannot be told whether it is ready, since %s",
                        judgement.words);
    news_read(call, json_set_object(call->scratch, "mark"), on_logs);
}

// A clone publishes no port, so one of its original's stands in for a check.
static const char *choose_check(struct call *call, json_object *member, json_object *clone) {
    auto_json *ports = container_published_ports(json_get(plan_facts(call, member), "app"));
    bool has_own = container_health(clone) && !json_get(json_get(member, "edit"), "healthcheck");
    json_set_format(call->scratch, "port_check", "localhost:%d",
                    json_object_get_int(json_at(ports, 0)));
    return json_get_text_or(
        member, "check",
        json_length(ports) == 1 && !has_own ? json_get_text(call->scratch, "port_check") : NULL);
}

static void on_clone(struct call *call, json_object *clone) {
    json_object *member = find_member(call, stages_item(call));
    call_turn_to(call, json_get(stages_item(call), "clone_entry"));
    if (json_get(stages_item(call), "start_error"))
        on_judged(call, clone, (struct judgement){ READINESS_UNREADY });
    else
        ready_start(call, &(struct ready_request){
                              "start", choose_check(call, member, clone),
                              .acted_at = container_time(clone, "StartedAt"), .has_rollback = true,
                              .done = on_judged, .is_new = true,
                              .doubts_health = json_get(json_get(member, "edit"), "healthcheck") });
}

static void judge_clone(struct call *call) {
    stages_look(call, docker_inspect,
                json_get_text(json_get(stages_item(call), "clone_entry"), "id"), on_clone);
}

static void end_without_change(struct call *call) {
    const char *failure = json_get_text(call->memory, "failure");
    if (failure) {
        call_refuse(call, (enum error_kind)json_get_int(call->memory, "failure_kind"),
                    "the rehearsal failed: %s. Nothing was changed", failure);
        return;
    }
    json_set_bool(call->result, "ready", false);
    json_set_bool(call->result, "rolled_back", false);
    json_set_text(call->result, "reason", "the clone did not become ready");
    json_set_array(call->result, "left_behind");
    call_note(call, "With this change the app's clone did not become ready, so nothing was "
                    "changed. A clone reaches nothing outside itself.");
    call_succeed(call);
}

static void go_on_if_ready(struct call *call) {
    call_turn_to(call, json_get(json_at(plan_members(call), 0), "entry"));
    if (!json_get(call->memory, "failure") &&
        json_get_bool(json_get(call->result, "rehearsal"), "ready"))
        applying_start(call);
    else
        stages_next(call);
}

static const struct sequence ending = {
    (const struct stage[]){
        { .part = &cloning_removing, .words = "removing the clone" },
        { go_on_if_ready },
        { replace_tag_old, "members", replace_has_moved_tag },
        { end_without_change },
        { 0 },
    },
    stages_carry_on,
};

static void end(struct call *call) {
    if (procedure_is_asked_to_stop(call))
        stages_refuse(call, ERR_DENIED, "the call was stopped");
    else
        stages_start(call, &ending);
}

static void give_up(struct call *call, const struct error *err) {
    plan_note_failure(call, err);
    if (json_get(call->memory, "step"))
        stages_start(call, &ending);
    else
        end_without_change(call);
}

static const struct sequence rehearsing = {
    (const struct stage[]){
        { .part = &planning },
        { replace_pin_image, "members", replace_has_pin, "rehearse", "rehearsing on a clone" },
        { .part = &cloning_making },
        { judge_clone, "subjects", is_to_judge, .words = "waiting until the clone is ready" },
        { end },
        { 0 },
    },
    give_up,
};

void rehearsal_start(struct call *call) {
    stages_start(call, &rehearsing);
}

bool rehearsal_resume(struct call *call) {
    if (!text_is(json_get_text(call->memory, "step"), "rehearse"))
        return false;
    give_up(call, &(struct error){ ERR_UNAVAILABLE, "the gateway stopped meanwhile" });
    return true;
}
