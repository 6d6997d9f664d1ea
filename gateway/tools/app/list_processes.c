#include "gateway/filter/mask.h"
#include "gateway/tools/inspect.h"
#include "gateway/tools/report.h"

enum { MAX_LISTED = 500, LONGEST_COMMAND = 1000 };

static void processes_clear(void *state) {
    masker_free(state);
}

static const char *column(json_object *row, size_t index) {
    const char *text = json_as_text(json_at(row, index));
    return text ? text : "";
}

// Takes the text.
static void set_command(json_object *process, char *masked) {
    json_set(process, "command", json_new_bytes(masked, strnlen(masked, LONGEST_COMMAND)));
    free(masked);
}

static void add_app_process(json_object *processes, json_object *row, const struct masker *masker) {
    json_object *process = json_push_object(processes);
    json_set_int(process, "pid", strtol(column(row, TOP_PID), NULL, 10));
    json_set_int(process, "ppid", strtol(column(row, TOP_PARENT), NULL, 10));
    json_set_int(process, "uid", strtol(column(row, TOP_UID), NULL, 10));
    json_set_text(process, "state", column(row, TOP_STATE));
    json_set_number(process, "cpu_percent", strtod(column(row, TOP_CPU), NULL));
    json_set_int(process, "rss_kb", strtol(column(row, TOP_RSS), NULL, 10));
    json_set_int(process, "age_seconds", strtol(column(row, TOP_AGE), NULL, 10));
    set_command(process, mask_command(masker, column(row, TOP_COMMAND)));
}

static void on_app_stopped(struct call *call, json_object *app) {
    struct error err;
    session_explain_stopped_app(app, &err);
    call_fail(call, &err);
}

static void on_top(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (err && (err->kind == ERR_CONFLICT || err->kind == ERR_NOT_FOUND)) {
        inspect_start(call, on_app_stopped);
        return;
    }
    if (call_failed(call, err))
        return;
    json_object *rows = json_get(reply->json, "Processes"),
                *processes = json_set_array(call->result, "processes");
    for (size_t i = 0; i < json_length(rows) && i < MAX_LISTED; i++)
        add_app_process(processes, json_at(rows, i), call->state);
    json_set_bool(call->result, "truncated", json_length(rows) > MAX_LISTED);
    call_succeed(call);
}

static void on_app(struct call *call, json_object *app) {
    if (!state_is_up(container_state(app))) {
        on_app_stopped(call, app);
        return;
    }
    masker_learn(call_new_state(call, sizeof(struct masker), processes_clear), app);
    docker_top(call->services.site->docker, &call->step, call->app_id, on_top, call);
}

static void add_sandbox_process(json_object *processes, struct wire_view item) {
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
    set_command(process, mask_arguments(&(struct masker){ 0 }, arguments));
}

static void on_listed(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    json_object *processes = json_set_array(call->result, "processes");
    wire_each (item, reply->fields, TAG_ITEM)
        if (json_length(processes) < MAX_LISTED)
            add_sandbox_process(processes, item);
    json_set_bool(call->result, "truncated", wire_number(reply->fields, TAG_MORE));
    call_succeed(call);
}

static void on_sandbox(void *owner, const struct error *err) {
    auto_wire none = { 0 };
    if (!call_failed(owner, err))
        call_ask(owner, WIRE_PROCESSES, &none, 10, on_listed);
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
    .description = "Lists the app's processes, even if its image has no ps or shell; `ps` in the "
                   "sandbox cannot see them. Their PIDs are the host's, and no command can signal "
                   "them. Secrets in arguments appear as ****.",
    .result =
        "`from`, `truncated` (past 500), and `processes`, each with `pid`, `ppid`, `uid`, `state`, "
        "`rss_kb` and `command`; the app's also have `cpu_percent` and `age_seconds`.",
    .scope = SCOPE_READ,
    .arguments =
        ARGUMENTS(&argument_app, ARGUMENT("from", ARGUMENT_TEXT, "Whose processes. Default: app.",
                                          .choices = from_names)),
    .uses = USES_ENGINE | USES_SANDBOX,
    .run = processes_run,
};
