#include "gateway/tools/jobs/job_result.h"

#include "base/units.h"
#include "gateway/filter/mask.h"

enum { DEFAULT_OUTPUT = 10240 };
// Plain text can be far shorter than the output that it comes from, so this much is fetched.
enum { FETCHED_FOR_PLAIN = 256 * 1024 };

const struct argument argument_max_output = { "max_output_bytes", ARGUMENT_INTEGER,
                                              .help =
                                                  "Of both streams. Default 10240, at most 1 MiB.",
                                              0, WIRE_MAX_READ };
const struct argument argument_output_encoding = {
    "encoding", ARGUMENT_TEXT, .help = "Of the output. base64 is exact, and gives no tail.",
    .choices = encoding_names
};
const struct argument argument_stdin_encoding = { "stdin_encoding", ARGUMENT_TEXT,
                                                  .help = "Default: utf-8.",
                                                  .choices = encoding_names };

static bool wants_base64(const struct call *call) {
    return text_is(json_get_text(call->arguments, "encoding"), "base64");
}

static bool lists_mounts(const char *command) {
    auto_free char *words = xstrndup(command, strnlen(command, 4096));
    for (char *rest = words, *word; (word = strsep(&rest, " \t\n;|&("));)
        if (text_is_one_of(word, WORDS("df", "mount", "findmnt")))
            return true;
    return false;
}

static void note_losses(struct call *call, struct output_losses losses) {
    if (losses.frames)
        call_note(
            call,
            "Of a line that was drawn again, only the last frame is shown; raw: true keeps all.");
    if (losses.bytes)
        call_note(call, "Bytes that are not UTF-8 were replaced; encoding \"base64\" is exact.");
}

static void advise(struct call *call) {
    json_object *result = call->result;
    if (json_get_bool(result, "timed_out"))
        call_note(call, "The command reached its time limit and was killed. Raise timeout_seconds, "
                        "or use background: true. What a program had not flushed is lost, and a "
                        "server may still finish what it was asked.");
    else if (json_get_bool(result, "running"))
        call_note(call, "The job is still running. Use sandbox_job with this job_id to wait for "
                        "it, read on from these offsets, or kill it.");
    else if (json_get_bool(result, "has_children"))
        call_note(call, "Processes that the command started are still running; sandbox_job reads "
                        "their output and kills them.");
    if (json_get_bool(result, "disk_full"))
        call_note(call, "The job was killed before it filled a disk that the host and its apps "
                        "need. What it wrote is still there: remove that, or write less.");
    if (json_get_bool(result, "oom_killed"))
        call_note(
            call,
            "A process was killed because the %s ran out of its %s of memory (sandbox.memory).",
            roles[call->session->role].noun,
            units_format_size(call->session->blueprint->spec.memory).text);
    if (call_is_in_app(call) && lists_mounts(json_get_text_or(call->arguments, "command", "")))
        call_note(call, "A command in the app is shown no list of mounts. Give df a path, read "
                        "/proc/1/mounts, or see `resources` in sandbox_inspect_app.");
    if (json_get_bool(result, "truncated") && wants_base64(call))
        call_note(call, "The output was cut; read on from these offsets with sandbox_job, or raise "
                        "max_output_bytes.");
}

static size_t most_output(const struct call *call) {
    json_object *asked = json_get(call->arguments, argument_max_output.name);
    return asked ? (size_t)json_object_get_int64(asked) : DEFAULT_OUTPUT;
}

struct output_form job_result_form(const struct call *call) {
    json_object *arguments = call->arguments;
    bool is_text = !wants_base64(call), is_plain = is_text &&
                                                   json_get(arguments, argument_raw.name) &&
                                                   !json_get_bool(arguments, argument_raw.name);
    return (struct output_form){
        .offsets = { json_get_int(arguments, "stdout_offset"),
                     json_get_int(arguments, "stderr_offset") },
        .as_base64 = !is_text,
        .is_plain = is_plain,
        .has_tail = is_text && !json_get(arguments, "stdout_offset") &&
                    !json_get(arguments, "stderr_offset"),
        .room = is_plain || (is_text && call->is_for_model) ? most_output(call) : 0,
    };
}

void job_result_ask(const struct call *call, struct wire_out *fields) {
    struct output_form form = job_result_form(call);
    size_t most = most_output(call);
    wire_put_number(fields, TAG_MAX,
                    (int64_t)(form.is_plain && most ? MAX(most, FETCHED_FOR_PLAIN) : most));
    wire_put_number(fields, TAG_WITH_TAIL, form.has_tail);
    wire_put_number(fields, TAG_STDOUT_OFFSET, form.offsets[0]);
    wire_put_number(fields, TAG_STDERR_OFFSET, form.offsets[1]);
}

static void mask_output(struct call *call, const struct masker *masker) {
    for (const char *const *name = WORDS("stdout", "stderr"); *name; name++) {
        json_object *output = json_get(call->result, *name);
        auto_buf text = { 0 };
        buf_add(&text, json_object_get_string(output), (size_t)json_object_get_string_len(output));
        mask_known(masker, &text);
        json_set(call->result, *name, json_new_bytes(text.data, text.length));
    }
}

static void fill(struct call *call, struct wire_view report, const struct masker *masker) {
    struct output_form form = job_result_form(call);
    report_state(report, call->result);
    note_losses(call, job_output_report(report, &form, call->result));
    if (masker->secrets.count && !form.as_base64)
        mask_output(call, masker);
}

void job_result_fill(struct call *call, struct wire_view report, void (*then)(struct call *call)) {
    auto_masker masker = { .has_tags = true };
    // Only in a debugger, since that is where `env` or a configuration dump shows them.
    if (call->session->blueprint->app)
        masker_learn(&masker, call->session->blueprint->app);
    fill(call, report, &masker);
    advise(call);
    auto_free char *refusal = recording_explain_refusal(call, report);
    if (refusal)
        call_note(call, "%s", refusal);
    recording_report(call, report, then);
}

void job_result_recall(struct call *call, const struct kept_job *job) {
    auto_masker masker = { .has_tags = true };
    auto_wire request = { 0 };
    auto_wire report = { 0 };
    if (json_get_bool(job->state, "lost")) {
        call_refuse(call, ERR_SANDBOX_RESTARTED,
                    "job %s was lost: its %s stopped before its end was seen. It is not run "
                    "again, so check what it had done before you repeat it",
                    job->id, roles[job->role].noun);
        return;
    }
    json_each (secret, job->secrets)
        strings_add(&masker.secrets, json_as_text(secret));
    call_turn_to(call, job->app.json);
    // The change of a job that has only just ended may still have to be collected, which needs
    // only the link.
    call_use_session(call, job->role);
    if (!link_is_ready(call->session->link))
        session_release(TAKE(call->session));
    job_result_ask(call, &request);
    kept_answer(job, wire_written(&request), &report);
    fill(call, wire_written(&report), &masker);
    json_copy_members(call->result, job->state);
    recording_report(call, wire_written(&report), call_succeed);
}
