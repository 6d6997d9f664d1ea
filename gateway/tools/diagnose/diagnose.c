#include "base/timer.h"
#include "gateway/tools/diagnose/checks/verdict.h"
#include "gateway/tools/diagnose/outcome.h"
#include "gateway/tools/diagnose/subject.h"
#include "gateway/tools/fan_out.h"
#include "gateway/tools/history/removed.h"
#include "gateway/tools/observe.h"
#include "gateway/tools/since.h"

// A deep look starts a debugger, and one call must not fill a large host with them.
enum { MAX_DEEP = 32 };
// The Engine reads a line a moment after the app has answered.
static const double LOGS_SETTLE = 0.1;

struct case_file {
    struct node node;
    struct subject subject, *input;
    char *failure; // why it is not among those examined, unless it has gone
};

struct diagnosis {
    json_object *neighbours, *in_use, *peers;
    struct list cases, examined, findings;
    const struct tool *round;
    json_object *entries; // of the apps in these rounds
    int64_t asked_until;
    bool has_widened; // from the call's one app to its project
};

static void case_file_free(struct case_file *file) {
    observations_free(&file->subject.seen);
    entry_free(file->subject.entry);
    free(file->subject.check);
    buf_free(&file->subject.gaps);
    free(file->failure);
    free(file);
}

static void diagnosis_clear(void *state) {
    struct diagnosis *diagnosis = state;
    findings_free(&diagnosis->findings);
    list_each (struct case_file, file, &diagnosis->cases)
        case_file_free(file);
    json_object *owned[] = { diagnosis->neighbours, diagnosis->in_use, diagnosis->peers,
                             diagnosis->entries };
    for (size_t i = 0; i < COUNT(owned); i++)
        json_object_put(owned[i]);
}

static struct case_file *case_file_of(struct call *call, const struct app_entry *entry) {
    struct diagnosis *diagnosis = call->state;
    list_each (struct case_file, file, &diagnosis->cases)
        if (text_is(file->subject.entry->id, entry->id))
            return file;
    struct case_file *file = xalloc(sizeof *file);
    file->input = &file->subject;
    file->subject = (struct subject){
        { .neighbours = diagnosis->neighbours,
          .in_use = diagnosis->in_use,
          .since = since_read(call->arguments, docker_time(call->services.site->docker)) },
        entry_copy(entry),
        .is_deep = diagnosis->cases.count < MAX_DEEP,
        .is_passive = json_get_bool(call->arguments, "passive"),
    };
    list_append(&diagnosis->cases, &file->node);
    return file;
}

// With one app, the others of its project only lend causes.
static bool is_wanted(const struct call *call, const struct finding *finding) {
    if (finding->is_remark)
        return false;
    list_each (struct finding, own, call->app ? finding->node.list : &(struct list){ 0 })
        for (const struct finding *cause = own; cause && text_is(own->app, call->app->name);
             cause = cause->cause)
            if (cause == finding)
                return true;
    return !call->app;
}

static void add_app(struct call *call, const struct case_file *file) {
    const struct diagnosis *diagnosis = call->state;
    const struct subject *subject = &file->subject;
    json_object *app = subject->seen.app;
    const char *name = subject->entry->name, *health = container_health_status(app);
    auto_free char *summary = file->failure ? xformat("%s: not seen (%s)", name, file->failure)
                                            : verdict_summary(&subject->seen, &diagnosis->findings);
    auto_free char *line = xformat("%s%s", summary, buf_text(&subject->gaps));
    bool is_unsure = file->failure || subject->is_unsure ||
                     (container_state(app) == STATE_RUNNING &&
                      (text_is(health, "starting") || (!subject->is_deep && !health)) &&
                      subject->seen.standing != STANDING_WELL);
    json_push_text(json_get(call->result, "apps"), line);
    outcome_add_verdict(call->result,
                        call->app ? NULL
                        : app     ? container_project(app)
                                  : subject->entry->project,
                        name, is_unsure ? VERDICT_UNKNOWN : VERDICT_OK);
}

static void add_finding(struct call *call, const struct finding *finding) {
    json_push(json_get(call->result, "findings"), verdict_describe(finding));
    if (!finding->has_ended && (!call->app || text_is(finding->app, call->app->name)))
        outcome_add_verdict(call->result, call->app ? NULL : container_project(finding->of->app),
                            finding->app, VERDICT_BROKEN);
}

static void finish(struct call *call) {
    const struct diagnosis *diagnosis = call->state;
    outcome_begin(call->result);
    list_each (struct case_file, file, &diagnosis->cases)
        if ((file->failure || file->subject.seen.node.list) &&
            (!call->app || text_is(file->subject.entry->id, call->app_id)))
            add_app(call, file);
    list_each (struct finding, finding, &diagnosis->findings)
        if (is_wanted(call, finding))
            add_finding(call, finding);
    json_each (result, diagnosis->peers)
        outcome_add_peer(call->result, result);
    size_t left_out = outcome_end(call->result);
    bool has_apps = json_length(json_get(call->result, "apps"));
    if (left_out)
        call_note(call, "%zu lesser findings were left out; name an app or a project.", left_out);
    if (diagnosis->cases.count > MAX_DEEP)
        call_note(
            call,
            "Past the first %d apps, only states and logs were checked; name an app or a project.",
            MAX_DEEP);
    if (has_apps && !json_length(json_get(call->result, "findings")))
        call_note(
            call,
            "These checks found nothing. They do not see wrong answers or locks; try the page "
            "that fails with sandbox_check_connectivity, or see sandbox_history.");
    if (json_get(call->arguments, "project") && !has_apps && !json_get(call->result, "unreachable"))
        fan_out_refuse_project(call);
    else
        call_succeed(call);
}

// A service is there as long as any container is of it, even one that is no app.
static json_object *list_missing(const struct call *call) {
    const struct diagnosis *diagnosis = call->state;
    auto_json *removed = removed_list(call);
    auto_json *by_service = json_new_object();
    json_each (json, removed) {
        struct app_entry entry = entry_of(json);
        auto_free char *service = xformat("%s/%s", entry.project ? entry.project : "",
                                          entry.service ? entry.service : "");
        if (json_get(diagnosis->in_use, entry.project ? entry.project : "") &&
            !json_get(diagnosis->in_use, service))
            json_set_shared(by_service, service, json);
    }
    json_object *missing = json_new_array();
    json_each_member (member, by_service)
        json_push(missing, json_object_get(json_member_value(member)));
    return missing;
}

static json_object *list_rest_of_project(const struct call *call) {
    auto_json *all = local_apps_entries_for(call->services.local_apps, call->caller->key);
    const struct observations *seen =
        list_first(&((struct diagnosis *)call->state)->examined, struct observations);
    const char *project = seen ? container_project(seen->app) : NULL;
    json_object *rest = json_new_array();
    json_each (json, project ? all : NULL) {
        struct app_entry entry = entry_of(json);
        if (entry_is_of_project(&entry, project) && !entry.is_finished &&
            !text_is(entry.id, call->app_id))
            json_push(rest, json_object_get(json));
    }
    return rest;
}

static bool has_trouble(const struct list *findings) {
    list_each (struct finding, finding, findings)
        if (finding_is_trouble(finding) || finding->kind == FINDING_LOG_ERRORS)
            return true;
    return false;
}

static void begin_round(struct call *call, const struct tool *round);

static void judge(struct call *call) {
    struct diagnosis *diagnosis = call->state;
    auto_json *missing = list_missing(call);
    findings_free(&diagnosis->findings);
    verdict_find(&diagnosis->examined, missing, &diagnosis->findings);
    json_drop(&diagnosis->entries);
    if (call->app && !diagnosis->has_widened && has_trouble(&diagnosis->findings))
        diagnosis->entries = list_rest_of_project(call);
    diagnosis->has_widened = true;
    if (json_length(diagnosis->entries))
        begin_round(call, &tool_examine);
    else
        finish(call);
}

static void hear_all(void *owner) {
    struct call *call = owner;
    struct diagnosis *diagnosis = call->state;
    if (!diagnosis->has_widened)
        diagnosis->asked_until = docker_latest_time(call->services.site->docker);
    list_each (struct observations, seen, &diagnosis->examined)
        seen->asked_until = diagnosis->asked_until;
    begin_round(call, &tool_hear);
}

static bool has_asked(const struct diagnosis *diagnosis) {
    list_each (struct observations, seen, &diagnosis->examined)
        if (json_length(seen->requests))
            return true;
    return false;
}

// An app that has failed or gone in a round takes no part in the rest.
static void keep_survivors(struct call *call, json_object *own) {
    struct diagnosis *diagnosis = call->state;
    json_each (json, diagnosis->entries) {
        struct app_entry entry = entry_of(json);
        list_remove(&case_file_of(call, &entry)->subject.seen.node);
    }
    json_drop(&diagnosis->entries);
    diagnosis->entries = json_new_array();
    json_each (item, own) {
        struct app_entry entry = entry_of(json_get(item, "entry"));
        struct case_file *file = case_file_of(call, &entry);
        file->failure = xstrdup(json_get_text(item, "error"));
        if (file->failure)
            continue;
        list_append(&diagnosis->examined, &file->subject.seen.node);
        json_push(diagnosis->entries, json_object_get(entry.json));
    }
}

static void on_round(struct call *call, json_object *own, json_object *peers) {
    struct diagnosis *diagnosis = call->state;
    if (!diagnosis->peers)
        diagnosis->peers = json_object_get(peers);
    keep_survivors(call, own);
    if (diagnosis->round == &tool_hear)
        judge(call);
    else if (diagnosis->round == &tool_examine && !diagnosis->has_widened)
        begin_round(call, &tool_ask);
    else
        timer_start(&call->step, has_asked(diagnosis) ? LOGS_SETTLE : 0, hear_all, call);
}

static void start_one(struct call *call, const struct app_entry *entry, struct op **slot,
                      inner_done *done, void *owner) {
    auto_json *arguments = json_new_object();
    inner_start(call, slot,
                &(struct inner_request){ ((struct diagnosis *)call->state)->round, entry, arguments,
                                         done, owner, .input = &case_file_of(call, entry)->input });
}

static void begin_round(struct call *call, const struct tool *round) {
    struct diagnosis *diagnosis = call->state;
    diagnosis->round = round;
    fan_out_start(call, &(struct fan_out_request){ start_one, true, on_round,
                                                   .skips_finished_tasks = true,
                                                   .entries = diagnosis->entries });
}

static void on_neighbours(struct call *call, json_object *neighbours, json_object *in_use) {
    struct diagnosis *diagnosis = call_new_state(call, sizeof *diagnosis, diagnosis_clear);
    *diagnosis = (struct diagnosis){ json_object_get(neighbours), json_object_get(in_use) };
    begin_round(call, &tool_examine);
}

static void diagnose_run(struct call *call) {
    neighbours_start(call, on_neighbours);
}

const struct tool tool_diagnose = {
    .name = "sandbox_diagnose",
    .title = "Find what is wrong",
    .description =
        "Start here. Checks an app, a project, or with neither all that this key sees, and returns "
        "what is wrong now, causes first, each with evidence and a next step. It looks at exits, "
        "health, limits, neighbours, ports, permissions, logs and what was changed just before, "
        "and "
        "sends each web app one GET. Call it again after a fix.",
    .result =
        "`verdict` (`ok`, `broken` or `unknown`), and the same for each of `projects` (`project` "
        "or "
        "`app`, `verdict`, `cause`). `findings` (`app`, `kind`, `evidence`, `next`, `caused_by`, "
        "`follows`, `fix`, `ended`) are [described apart](diagnosing.md#findings). `apps` has a "
        "line "
        "of text for each. `unreachable` is as for `sandbox_status`.",
    .shape = FAN_OUT_SHAPE "verdict projects[]{project app verdict cause} apps[] "
                           "findings[]{app kind evidence next ended:boolean caused_by{app kind} "
                           "follows{app revision:integer change_id} fix{tool arguments{...}}}",
    .scope = SCOPE_READ,
    .arguments = ARGUMENTS(
        &argument_app, &argument_project,
        ARGUMENT("since", ARGUMENT_TEXT, .help = "Also trouble that has ended, since " SINCE_FORMS),
        ARGUMENT("passive", ARGUMENT_SWITCH,
                 .help = "Send no request but the label sandbox.check.")),
    .covers_all_apps = true,
    .masks = true,
    .uses = USES_ENGINE | USES_SANDBOX | USES_APPS | USES_CHANGES | USES_HISTORY,
    .check = since_check,
    .run = diagnose_run,
};
