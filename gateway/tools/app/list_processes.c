#include "base/timer.h"
#include "common/wire/paths.h"
#include "gateway/filter/mask.h"
#include "gateway/sandbox/report.h"
#include "gateway/tools/app/survey.h"
#include "gateway/tools/app/usage.h"
#include "gateway/tools/observe.h"
#include "reconcile/plan/platform.h"

enum { MAX_LISTED = 500, LONGEST_COMMAND = 1000 };

struct listing {
    json_object *app;
    double listed_at;
    char *top_error;
};

static void listing_clear(void *state) {
    struct listing *listing = state;
    json_object_put(listing->app);
    free(listing->top_error);
}

// Takes the text.
static void set_command(json_object *process, char *masked) {
    json_set(process, "command", json_new_bytes(masked, strnlen(masked, LONGEST_COMMAND)));
    free(masked);
}

static void add_app_process(json_object *processes, json_object *row, const struct masker *masker,
                            int64_t root_uid) {
    json_object *process = json_push_object(processes);
    json_set_int(process, "pid", top_number(row, TOP_PID));
    json_set_int(process, "ppid", top_number(row, TOP_PARENT));
    json_set_int(process, "uid", top_id(row, TOP_UID, root_uid));
    json_set_text(process, "state", top_text(row, TOP_STATE));
    json_set_number(process, "cpu_percent", strtod(top_text(row, TOP_CPU), NULL));
    json_set_int(process, "rss_kb", top_number(row, TOP_RSS));
    json_set_int(process, "age_seconds", top_number(row, TOP_AGE));
    set_command(process, mask_command(masker, top_text(row, TOP_COMMAND)));
}

static void on_app_stopped(struct call *call, json_object *app) {
    struct error err;
    session_explain_stopped_app(app, ROLE_SANDBOX, &err);
    call_fail(call, &err);
}

// The Engine gives the host's PIDs, and the debugger the app's own. Neither can see the other's, so
// a process is known by its parent and its age. Among twins, both kinds of PID rise in the same
// order.
static json_object *find_twin(json_object *process, json_object *parent, json_object *surveyed,
                              double lag) {
    json_each (twin, surveyed) {
        double ahead =
            json_get_number(twin, "age_ms") / 1000 - json_get_number(process, "age_seconds");
        if (!json_get(twin, "is_taken") && ahead > -0.1 && ahead < 1.1 + lag &&
            (!parent || json_get_int(twin, "parent") == json_get_int(parent, "app_pid")))
            return twin;
    }
    return NULL;
}

static void add_surveyed(json_object *processes, json_object *surveyed, double lag) {
    json_each (process, processes) {
        json_object *parent = NULL;
        json_each (other, processes)
            if (json_get_int(other, "pid") == json_get_int(process, "ppid") &&
                json_get(other, "app_pid"))
                parent = other;
        bool is_zombie = text_starts(json_get_text(process, "state"), "Z");
        json_object *twin = is_zombie ? NULL : find_twin(process, parent, surveyed, lag);
        if (!twin)
            continue;
        json_set_bool(twin, "is_taken", true);
        json_set_shared(process, "app_pid", json_get(twin, "pid"));
        json_set_shared(process, "open_files", json_get(twin, "open_files"));
        json_set_shared(process, "threads", json_get(twin, "threads"));
    }
}

static void on_surveyed(struct call *call, json_object *usage, const struct error *err) {
    const struct listing *listing = call->state;
    add_surveyed(json_get(call->result, "processes"), json_get(usage, "processes"),
                 timer_now() - listing->listed_at);
    json_object *cpu = json_get(json_get(usage, "resources"), "cpu");
    if (container_cpu_limit(listing->app) > 0)
        call_note(call,
                  "cpu_percent is of one CPU, over the process's life. The app as a whole may use "
                  "%g%%%s.",
                  100 * container_cpu_limit(listing->app),
                  json_get_int(cpu, "throttled_periods") ? ", and that limit has held it back"
                                                         : "");
    if (err)
        call_note(call, "app_pid, open_files and threads are not shown: %s.", err->text);
    call_succeed(call);
}

static void add_listed_process(json_object *processes, struct wire_view item,
                               const struct masker *masker) {
    json_object *process = json_push_object(processes);
    json_set_int(process, "pid", wire_number(item, TAG_PID));
    json_set_int(process, "ppid", wire_number(item, TAG_PARENT));
    json_set_int(process, "uid", wire_number(item, TAG_UID));
    report_text(process, "state", item, TAG_KIND);
    json_set_int(process, "rss_kb", wire_number(item, TAG_SIZE) / 1024);
    auto_json *arguments = json_new_array();
    wire_each (argument, item, TAG_ARGUMENT)
        if (json_length(arguments) < LONGEST_COMMAND)
            json_push(arguments, json_new_bytes(argument.data,
                                                MIN(argument.length, 2 * (size_t)LONGEST_COMMAND)));
    set_command(process, mask_arguments(masker, arguments));
}

static void on_listed(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    json_object *processes = json_set_array(call->result, "processes");
    json_object *app = call->session->blueprint->app; // a debugger's
    auto_masker masker = { 0 };
    masker_learn(&masker, app);
    wire_each (item, reply->fields, TAG_ITEM)
        if (json_length(processes) < MAX_LISTED &&
            !(app && wire_is(wire_get(item, TAG_ARGUMENT), PATH_RUNNER)))
            add_listed_process(processes, item, &masker);
    json_set_bool(call->result, "truncated", wire_number(reply->fields, TAG_MORE));
    call_succeed(call);
}

static void on_sandbox(void *owner, const struct error *err) {
    auto_wire none = { 0 };
    if (!call_failed(owner, err))
        call_ask(owner, WIRE_PROCESSES, &none, 10, on_listed);
}

static void on_debugger(void *owner, const struct error *err) {
    struct call *call = owner;
    if (err) {
        call_refuse(call, ERR_UNAVAILABLE,
                    "the Engine cannot list the app's processes (%.300s), and %s",
                    ((struct listing *)call->state)->top_error, err->text);
        return;
    }
    call_note(call, "The Engine cannot list processes, so these are the debugger's view: `pid` is "
                    "the app's own.");
    on_sandbox(call, NULL);
}

// A rootless Engine with no cgroups cannot.
static void list_by_debugger(struct call *call, const struct error *cause) {
    ((struct listing *)call->state)->top_error = xstrdup(cause->text);
    call_use_session(call, ROLE_DEBUGGER);
    call_prepare_sandbox(call, (struct prepare_request){ .done = on_debugger });
}

static void on_top(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (err && (err->kind == ERR_CONFLICT || err->kind == ERR_NOT_FOUND)) {
        inspect_start(call, on_app_stopped);
        return;
    }
    if (err) {
        list_by_debugger(call, err);
        return;
    }
    json_object *rows = json_get(reply->json, "Processes"),
                *processes = json_set_array(call->result, "processes");
    const struct listing *listing = call->state;
    auto_masker masker = { 0 };
    masker_learn(&masker, listing->app);
    for (size_t i = 0; i < json_length(rows) && i < MAX_LISTED; i++)
        add_app_process(processes, json_at(rows, i), &masker,
                        platform_root_uid(docker_info(call->services.site->docker)));
    json_set_bool(call->result, "truncated", json_length(rows) > MAX_LISTED);
    survey_start(call, listing->app, SURVEY_PROCESSES, on_surveyed);
}

static void on_app(struct call *call, json_object *app) {
    if (!state_is_up(container_state(app))) {
        on_app_stopped(call, app);
        return;
    }
    struct listing *listing = call_new_state(call, sizeof *listing, listing_clear);
    *listing = (struct listing){ json_object_get(app), timer_now() };
    docker_top(call->services.site->docker, &call->step, call->app_id, on_top, call);
}

static void processes_run(struct call *call) {
    const char *from = json_get_text_or(call->arguments, "from", "app");
    json_set_text(call->result, "from", from);
    if (text_is(from, "app"))
        inspect_start(call, on_app);
    else
        call_prepare_sandbox(call, (struct prepare_request){ .done = on_sandbox });
}

const struct tool tool_list_processes = {
    .name = "sandbox_list_processes",
    .title = "List processes",
    .description = "Lists the app's processes, which `ps` in the sandbox cannot see. `pid` is the "
                   "host's; commands in the app or its "
                   "debugger take `app_pid`. Secrets in arguments appear as ****.",
    .result =
        "`from`, `truncated` (past 500), and `processes`, each with `pid`, `ppid`, `uid`, `state`, "
        "`rss_kb` and `command`; the app's also have `cpu_percent` and `age_seconds`, and with a "
        "debugger `app_pid`, `open_files` and `threads`.",
    .shape = "from truncated:boolean processes[]{pid:integer ppid:integer uid:integer state "
             "cpu_percent:number rss_kb:integer age_seconds:integer command app_pid:integer "
             "open_files:integer threads:integer}",
    .scope = SCOPE_READ,
    .arguments =
        ARGUMENTS(&argument_app, ARGUMENT("from", ARGUMENT_TEXT, "Whose processes. Default: app.",
                                          .choices = from_names)),
    .masks = true,
    .uses = USES_ENGINE | USES_SANDBOX,
    .run = processes_run,
};
