#include <string.h>

#include "gateway/tools/diagnose/examine.h"
#include "gateway/tools/diagnose/findings.h"
#include "gateway/tools/fan_out.h"
#include "gateway/tools/observe.h"

// A deep look starts a debugger, and one call must not fill a large host with them.
enum { MAX_DEEP = 32, MAX_FINDINGS = 30 };

struct diagnosis {
    struct examine_input deep, shallow; // the first keeps their neighbours
    size_t started;
};

static void diagnosis_clear(void *state) {
    json_object_put(((struct diagnosis *)state)->deep.neighbours);
}

// Two gateways of one host report the same.
static void push_new(json_object *list, json_object *item) {
    json_each (other, list)
        if (json_object_equal(item, other))
            return;
    json_push(list, json_object_get(item));
}

static int by_text(const void *a, const void *b) {
    return strcmp(json_object_get_string(*(json_object *const *)a),
                  json_object_get_string(*(json_object *const *)b));
}

static void add_own(json_object *item, json_object *findings, json_object *apps) {
    json_object *result = json_get(item, "result");
    json_each (finding, json_get(result, "findings"))
        json_push(findings, json_object_get(finding));
    auto_free char *line =
        result ? xstrdup(json_get_text(result, "summary"))
               : xformat("%s: not seen (%s)", entry_of(json_get(item, "entry")).name,
                         json_get_text(item, "error"));
    json_push_text(apps, line);
}

static void add_peers(json_object *result, json_object *findings, json_object *apps) {
    json_each (finding, json_get(result, "findings"))
        if (json_is_object(finding))
            push_new(findings, finding);
    json_each (line, json_get(result, "apps"))
        if (json_as_text(line))
            push_new(apps, line);
}

static void on_all(struct call *call, json_object *own, json_object *peers) {
    json_object *findings = json_set_array(call->result, "findings"),
                *apps = json_set_array(call->result, "apps");
    json_each (item, own)
        add_own(item, findings, apps);
    json_each (result, peers)
        add_peers(result, findings, apps);
    findings_sort(findings);
    json_object_array_sort(apps, by_text);
    size_t count = json_length(findings);
    if (count > MAX_FINDINGS) {
        json_object_array_del_idx(findings, MAX_FINDINGS, count - MAX_FINDINGS);
        call_note(call, "%zu lesser findings were left out; name an app or a project.",
                  count - MAX_FINDINGS);
    }
    if (((struct diagnosis *)call->state)->started > MAX_DEEP)
        call_note(
            call,
            "Past the first %d apps, only states and logs were checked; name an app or a project.",
            MAX_DEEP);
    if (!count && json_length(apps))
        call_note(call, "These checks found nothing. They do not see wrong answers, locks or "
                        "certificates; try the "
                        "app's URL with sandbox_check_connectivity.");
    if (json_get(call->arguments, "project") && !json_length(apps) &&
        !json_get(call->result, "unreachable"))
        fan_out_refuse_project(call);
    else
        call_succeed(call);
}

static void start_one(struct call *call, const struct app_entry *entry, struct op **slot,
                      inner_done *done, void *owner) {
    struct diagnosis *diagnosis = call->state;
    auto_json *arguments = json_new_object();
    inner_start(call, slot,
                &(struct inner_request){ &tool_examine, entry, arguments, done, owner,
                                         .input = diagnosis->started++ < MAX_DEEP
                                                      ? &diagnosis->deep
                                                      : &diagnosis->shallow });
}

static void on_neighbours(struct call *call, json_object *neighbours) {
    struct diagnosis *diagnosis = call_new_state(call, sizeof *diagnosis, diagnosis_clear);
    *diagnosis = (struct diagnosis){ { json_object_get(neighbours), true }, { neighbours, false } };
    fan_out_start(
        call, &(struct fan_out_request){ start_one, true, on_all, .skips_finished_tasks = true });
}

static void diagnose_run(struct call *call) {
    neighbours_start(call, on_neighbours);
}

const struct tool tool_diagnose = {
    .name = "sandbox_diagnose",
    .title = "Find what is wrong",
    .description = "Start here. Checks an app, a project, or with neither all that this key sees, "
                   "and returns findings, worst "
                   "first, each with its evidence and a next step. It looks at exits, crash loops "
                   "and health checks; limits on "
                   "CPU, memory, processes, descriptors and disk; whether the hosts in the app's "
                   "variables resolve and connect; "
                   "ports; permissions; stale binds; and errors in the logs. It reports only what "
                   "it observed. Call it again after a fix.",
    .result = "`findings` (`app`, `kind`, `evidence`, `next`), whose [kinds are listed "
              "apart](diagnosing.md#findings), "
              "and `apps`, a line of text for each. `unreachable` is as for `sandbox_status`.",
    .shape = FAN_OUT_SHAPE "findings[]{app kind evidence next} apps[]",
    .scope = SCOPE_READ,
    .arguments = ARGUMENTS(&argument_app, &argument_project),
    .covers_all_apps = true,
    .masks = true,
    .uses = USES_ENGINE | USES_SANDBOX | USES_APPS,
    .run = diagnose_run,
};
