#include "gateway/call/audit.h"

#include "base/timer.h"
#include "gateway/api/errors.h"
#include "gateway/filter/mask.h"

static char *redact(const struct argument *argument, const char *text) {
    return text && argument->redact ? argument->redact(text) : xstrdup(text);
}

// A list's items are masked one by one, but the words of a command only make sense together.
static char *write_argument(const struct argument *argument, json_object *given) {
    bool is_structured = argument->may_be_structured;
    auto_buf items = { 0 };
    json_each (item, given) {
        const char *text = json_as_text(item) ? json_as_text(item) : "";
        auto_free char *shown = is_structured ? xstrdup(text) : redact(argument, text);
        buf_join(&items, is_structured ? " " : ",", shown);
    }
    if (items.length)
        return is_structured ? redact(argument, items.data) : buf_take(&items);
    return redact(argument,
                  is_structured && json_is_object(given) ? json_line(given) : json_as_text(given));
}

static void add_argument(const struct audit *audit, json_object *details,
                         const struct argument *argument, json_object *arguments) {
    auto_free char *text = write_argument(argument, json_get(arguments, argument->name));
    if (argument->type == ARGUMENT_SWITCH && json_get_bool(arguments, argument->name))
        json_set_bool(details, argument->name, true);
    else if (argument->type != ARGUMENT_SWITCH)
        audit_set_typed(audit, details, argument->name, text,
                        argument->audited == AUDITED_AS_SUBJECT ? AUDIT_SUBJECT : AUDIT_NAME);
}

json_object *audit_call_details(const struct call *call, const struct call_record *record) {
    const struct audit *audit = call->services.audit;
    json_object *details = json_new_object();
    for (const struct argument *const *argument = call->tool->arguments; *argument; argument++)
        if ((*argument)->audited)
            add_argument(audit, details, *argument,
                         (*argument)->audited == AUDITED_AS_SUBJECT || !call->arguments
                             ? record->given
                             : call->arguments);
    json_set_text(details, "job_id", *call->job_id ? call->job_id : NULL);
    json_set_text(details, "part_of", record->part_of);
    json_set_text(details, "approval", record->approval.id);
    json_set_text(details, "decided_by", record->approval.decided_by);
    return details;
}

static int publish(const struct call *call, const struct call_record *record,
                   struct audit_record line, struct error *err) {
    auto_json *details = audit_call_details(call, record);
    json_copy_members(details, line.details);
    line.caller = call->caller;
    line.call = call->id;
    line.app = call->app ? call->app->name : json_get_text(record->given, "app");
    line.tool = call->tool->name;
    line.details = details;
    line.is_poll = call->caller->is_polling && !tool_changes_something(call->tool, call->arguments);
    line.exit_code = json_get(call->result, "exit_code");
    return audit_publish(call->services.audit, &line, err);
}

static json_object *new_content(const struct call *call) {
    json_object *content = json_new_object();
    if (json_get_bool(call->arguments, "tty"))
        json_set_bool(content, "terminal", true);
    if (tool_changes_something(call->tool, call->arguments))
        json_set_bool(content, "acts", true);
    return content;
}

const char *audit_outcome(const struct call *call, const struct error *err) {
    return err                                        ? errors_code(err)->name
           : json_get_bool(call->result, "timed_out") ? "timed_out"
                                                      : "ok";
}

int audit_call_start(const struct call *call, const struct call_record *record, struct error *err) {
    auto_json *content = new_content(call);
    return publish(call, record,
                   (struct audit_record){ .outcome = "started", .seconds = -1, .content = content },
                   err);
}

static void add_output(const struct audit *audit, struct call *call, const struct masker *masker,
                       json_object *content) {
    bool is_text = !text_is(json_get_text(call->arguments, "encoding"), "base64");
    for (const char *const *name = WORDS("stdout", "stderr"); is_text && *name; name++) {
        struct wire_view output = store_bytes(call->result, *name);
        excerpt_add(&call->output, output.data, output.length);
    }
    // What an app has logged since a restart or a configure.
    if (json_get(call->result, "state")) {
        struct wire_view logs = store_bytes(call->result, "logs");
        excerpt_add(&call->output, logs.data, logs.length);
    }
    if (!call->output.total)
        return;
    // Apart from the app's own, since what a caller chose must not hide a part of its command.
    auto_masker wider = { 0 };
    auto_free char *command =
        xformat("%.*s", AUDIT_SUBJECT, json_get_text_or(call->arguments, "command", ""));
    for (size_t i = 0; i < masker->secrets.count; i++)
        strings_add(&wider.secrets, masker->secrets.items[i]);
    masker_learn_text(&wider, command);
    masker_learn_text(&wider, buf_text(&call->stdin_excerpt.head));
    auto_free char *text = excerpt_text(&call->output, &wider);
    audit_set_typed(audit, content, "output", text, AUDIT_SUBJECT);
}

static void add_input(const struct audit *audit, struct call *call, const struct masker *masker,
                      json_object *content) {
    auto_buf given = { 0 };
    if (call->session && json_is_string(json_get(call->arguments, "stdin")))
        arguments_read_bytes(call->arguments, "stdin", "stdin_encoding", &given,
                             &(struct error){ 0 });
    excerpt_add(&call->stdin_excerpt, given.data, given.length);
    auto_free char *text =
        call->stdin_excerpt.total
            ? excerpt_input(&call->stdin_excerpt, json_get_text(call->arguments, "command"), masker)
            : NULL;
    audit_set_typed(audit, content, "input", text, AUDIT_SUBJECT);
}

// A call can end as `ok` with a result that says that it has not worked.
static void add_verdict(const struct call *call, json_object *details) {
    json_object *result = call->result;
    for (const char *const *name =
             WORDS("ready", "reachable", "http_status", "unrecorded", "snapshot_id", "clone_id");
         *name; name++)
        json_set_shared(details, *name, json_get(result, *name));
    for (const char *const *name = WORDS("oom_killed", "disk_full", "has_children"); *name; name++)
        if (json_get_bool(result, *name))
            json_set_bool(details, *name, true);
    if (json_get_bool(result, "rolled_back") || json_length(json_get(result, "undone")))
        json_set_bool(details, "rolled_back", true);
    if (text_is(json_get_text(call->arguments, "action"), "stop"))
        json_object_object_del(details, "ready");
    json_set_shared(details, "change", json_get(json_get(result, "change"), "id"));
}

static void add_sequel(const struct call *call, json_object *content) {
    bool goes_on = call->job ? !call->job->is_over : json_get_bool(call->result, "running");
    if (goes_on || call->is_procedure)
        json_set_bool(content, "left_running", goes_on);
    json_set_shared(content, "paths", json_get(json_get(call->result, "change"), "paths"));
    if (call->job)
        json_set_shared(content, "recorded_as", json_get(call->job->record, "change"));
    auto_free char *note = json_get(call->result, "state") && json_get(call->result, "note")
                               ? mask_text(json_get_text(call->result, "note"))
                               : NULL;
    json_set_text(content, "note", note);
}

void audit_call_end(struct call *call, const struct call_record *record, const char *outcome,
                    const struct error *err) {
    const struct audit *audit = call->services.audit;
    auto_masker masker = { 0 };
    if (call->session && call->session->blueprint)
        masker_learn(&masker, call->session->blueprint->configured);
    auto_json *content = new_content(call);
    auto_json *verdict = json_new_object();
    struct error logged_already;
    // What sandbox_approval passes on belongs to the held call, and was masked for that call's app.
    if (!call->tool->is_about_approval) {
        add_input(audit, call, &masker, content);
        add_output(audit, call, &masker, content);
    }
    // Likewise, what becomes of a job belongs to the call that started it.
    if (!call->tool->is_about_approval && !json_get(call->arguments, "job_id")) {
        add_verdict(call, verdict);
        add_sequel(call, content);
    }
    auto_free char *why = err ? mask_text(err->text) : NULL;
    audit_set_typed(audit, content, "error", why, AUDIT_SUBJECT);
    publish(call, record,
            (struct audit_record){ .details = verdict,
                                   .outcome = outcome,
                                   .seconds = timer_now() - call->began,
                                   .content = content,
                                   .masker = &masker },
            &logged_already);
}
