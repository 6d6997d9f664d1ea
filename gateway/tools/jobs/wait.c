#include "gateway/tools/jobs/wait.h"

#include "base/timer.h"
#include "base/units.h"
#include "gateway/filter/mask.h"
#include "gateway/sandbox/watch.h"
#include "gateway/tools/jobs/job_id.h"
#include "gateway/tools/jobs/job_output.h"
#include "gateway/tools/report.h"

enum { DEFAULT_OUTPUT = 10240, MAX_RELINKS = 5 };
// Plain text can be far shorter than the output that it comes from, so this much is fetched.
enum { FETCHED_FOR_PLAIN = 256 * 1024 };

// How long after the runner should have answered we answer ourselves.
static const double GRACE = 5;
// What is left for a job when its sandbox has taken up the whole wait.
static const double SHORTEST_WAIT = 1;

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

struct waiting {
    enum wire_until until;
    double wait_ends, limit_ends;
    struct output_form form;
    size_t fetched; // the most output that the runner is asked for
    char run[sizeof((struct session *)0)->run];
    bool is_start;
    int relinks;
};

int job_wait_add_stdin(const struct call *call, struct wire_out *actions, struct error *err) {
    auto_buf input = { 0 };
    if (arguments_read_bytes(call->arguments, "stdin", "stdin_encoding", &input, err) < 0)
        return -1;
    wire_put(actions, TAG_STDIN, input.data, input.length);
    return 0;
}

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
                        "or use background: true. What a program had not flushed is lost.");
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

// The second time guard: the runner is frozen, or starved.
static void answer_for_runner(struct call *call) {
    const struct waiting *waiting = call->state;
    bool timed_out = waiting->limit_ends <= waiting->wait_ends;

    if (!timed_out) {
        call_refuse(call, ERR_UNAVAILABLE,
                    "the sandbox did not answer in time. Ask for job %s with sandbox_job, or call "
                    "sandbox_reset",
                    call->job_id);
        return;
    }
    auto_wire report = { 0 };
    wire_put_text(&report, TAG_JOB, call->job_id);
    wire_put_number(&report, TAG_TIMED_OUT, true);
    wire_put_number(&report, TAG_DURATION_MS, (int64_t)((timer_now() - call->began) * 1000));
    report_state(wire_written(&report), call->result);
    job_output_report(wire_written(&report), &waiting->form, call->result);
    call_note(call, "The time limit passed and the sandbox did not answer. It is restarted if it "
                    "stays silent.");
    call_succeed(call);
}

static void refuse_as_lost(struct call *call) {
    call_refuse(call, ERR_SANDBOX_RESTARTED,
                "the sandbox stopped while job %s ran, usually because the app did. The job is not "
                "run again: check sandbox_status, and what it had done, before you repeat it",
                call->job_id);
}

static void send_request(struct call *call, enum wire_type type, struct wire_out *fields);

static void on_relinked(void *owner, const struct error *err) {
    struct call *call = owner;
    const struct waiting *waiting = call->state;
    auto_wire fields = { 0 };
    if (err ? err->kind == ERR_APP_NOT_RUNNING || err->kind == ERR_APP_NOT_FOUND
            : !text_is(waiting->run, call->session->run))
        refuse_as_lost(call);
    else if (err)
        call_refuse(call, ERR_UNAVAILABLE, "job %s may still be running, but %s", call->job_id,
                    err->text);
    else
        send_request(call, WIRE_JOB, &fields);
}

static void job_wait_fail(struct call *call, const struct error *err) {
    struct waiting *waiting = call->state;
    struct error missing;
    // Only the caller can tell whether input or a kill that was on its way has arrived.
    bool can_resume =
        waiting->is_start || text_is(json_get_text(call->arguments, "action"), "output");
    if (err->kind == ERR_DISCONNECTED && can_resume && waiting->relinks++ < MAX_RELINKS) {
        call_prepare_sandbox(call, (struct prepare_request){ .done = on_relinked });
    } else if (err->kind == ERR_DISCONNECTED) {
        call_refuse(call, ERR_UNAVAILABLE,
                    "the link to the sandbox was lost; look at job %s with sandbox_job",
                    call->job_id);
    } else if (err->kind == ERR_NOT_FOUND && waiting->is_start) {
        call_refuse(call, ERR_UNAVAILABLE,
                    "the link to the sandbox was lost, and the sandbox has no record of the "
                    "command. It was not repeated");
    } else if (err->kind == ERR_NOT_FOUND) {
        job_id_explain_missing(call, call->job_id, &missing);
        call_fail(call, &missing);
    } else {
        call_fail(call, err);
    }
}

// Only in a debugger, since that is where `env` or a configuration dump shows them.
static void mask_output(struct call *call) {
    auto_masker masker = { .has_tags = true };
    masker_learn(&masker, call->session->blueprint->app);
    for (const char *const *name = WORDS("stdout", "stderr"); *name; name++) {
        json_object *output = json_get(call->result, *name);
        auto_buf text = { 0 };
        buf_add(&text, json_object_get_string(output), (size_t)json_object_get_string_len(output));
        mask_known(&masker, &text);
        json_set(call->result, *name, json_new_bytes(text.data, text.length));
    }
}

static void on_watched(void *owner, const struct error *unused) {
    call_succeed(owner);
}

// Whoever leaves a job behind can count on its ending with the app, from this answer on.
static void succeed_once_watched(struct call *call) {
    if (json_get_bool(call->result, "running") || json_get_bool(call->result, "has_children"))
        watch_await(call->session, &call->step, on_watched, call);
    else
        call_succeed(call);
}

static void on_report(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    const struct waiting *waiting = call->state;
    if (reply->is_late) {
        answer_for_runner(call);
    } else if (err) {
        job_wait_fail(call, err);
    } else {
        report_state(reply->fields, call->result);
        note_losses(call, job_output_report(reply->fields, &waiting->form, call->result));
        if (call->session->blueprint->app && !wants_base64(call))
            mask_output(call);
        advise(call);
        auto_free char *refusal = recording_explain_refusal(call, reply->fields);
        if (refusal)
            call_note(call, "%s", refusal);
        recording_report(call, reply->fields, succeed_once_watched);
    }
}

static void send_request(struct call *call, enum wire_type type, struct wire_out *fields) {
    const struct waiting *waiting = call->state;
    double now = timer_now(), answer_due = MIN(waiting->wait_ends, waiting->limit_ends);
    wire_put_text(fields, TAG_JOB, call->job_id);
    wire_put_number(fields, TAG_UNTIL, waiting->until);
    wire_put_number(fields, TAG_WAIT_MS, (int64_t)((waiting->wait_ends - now) * 1000));
    wire_put_number(fields, TAG_MAX, (int64_t)waiting->fetched);
    wire_put_number(fields, TAG_WITH_TAIL, waiting->form.has_tail);
    wire_put_number(fields, TAG_STDOUT_OFFSET, waiting->form.offsets[0]);
    wire_put_number(fields, TAG_STDERR_OFFSET, waiting->form.offsets[1]);
    link_request(call->session->link, &call->step, type, fields, MAX(answer_due - now, 0) + GRACE,
                 on_report, call);
}

static void choose_form(const struct call *call, struct waiting *waiting) {
    json_object *arguments = call->arguments;
    bool is_text = !wants_base64(call), is_plain = is_text &&
                                                   json_get(arguments, argument_raw.name) &&
                                                   !json_get_bool(arguments, argument_raw.name);
    size_t most = json_get(arguments, argument_max_output.name)
                      ? (size_t)json_get_int(arguments, argument_max_output.name)
                      : DEFAULT_OUTPUT;
    waiting->fetched = is_plain && most ? MAX(most, FETCHED_FOR_PLAIN) : most;
    waiting->form = (struct output_form){
        .offsets = { json_get_int(arguments, "stdout_offset"),
                     json_get_int(arguments, "stderr_offset") },
        .as_base64 = !is_text,
        .is_plain = is_plain,
        .has_tail = is_text && !json_get(arguments, "stdout_offset") &&
                    !json_get(arguments, "stderr_offset"),
        .room = is_plain || (is_text && call->is_for_model) ? most : 0,
    };
}

void job_wait_start(struct call *call, enum wire_type type, struct wire_out *actions,
                    struct job_wait wait) {
    struct waiting *waiting = call_new_state(call, sizeof *waiting, NULL);
    double now = timer_now();
    *waiting = (struct waiting){
        .until = wait.until,
        .wait_ends = MAX((wait.until == UNTIL_END ? call->began : now) + wait.seconds,
                         now + MIN(wait.seconds, SHORTEST_WAIT)),
        .limit_ends = now + (wait.time_limit > 0 ? wait.time_limit : 2 * JOB_WAIT_FOREVER),
        .is_start = type == WIRE_START,
    };
    choose_form(call, waiting);
    memcpy(waiting->run, call->session->run, sizeof waiting->run);
    if (waiting->is_start)
        watch_when_lasting(call->session, &call->timer);
    send_request(call, type, actions);
}
