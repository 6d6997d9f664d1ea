// The calls that wait for a procedure: the one that began it, and those of sandbox_job.
#include "gateway/procedures/procedures_internal.h"

#include "base/timer.h"
#include "base/units.h"
#include "gateway/api/errors.h"
#include "gateway/apps/match.h"

enum { MAX_OPEN_PER_KEY = 64 };
static const double FOREVER = 1e9;

struct following {
    struct procedures *procedures;
    const char *job_id;
    bool is_its_caller;
};

static void following_clear(void *state) {
    const struct following *following = state;
    struct procedure *procedure = procedure_find(following->procedures, following->job_id);
    if (procedure && following->is_its_caller)
        procedure->has_caller = false;
}

static void give_outcome(struct call *call, json_object *outcome) {
    struct error err;
    if (json_get(outcome, "error")) {
        errors_read(outcome, 0, &err);
        call_fail(call, &err);
        return;
    }
    json_copy_members(call->result, json_get(outcome, "result"));
    json_set_text(call->result, "job_id", call->job_id);
    json_set_bool(call->result, "running", false);
    call_succeed(call);
}

static struct procedure *followed(const struct call *call) {
    return procedure_find(call->services.procedures, call->job_id);
}

static void give_steps(void *owner) {
    struct call *call = owner;
    json_set_text(call->result, "job_id", call->job_id);
    json_set_bool(call->result, "running", true);
    json_object *steps = json_set_array(call->result, "steps");
    json_each (step, json_get(followed(call)->memory, "steps"))
        json_push(steps, json_object_get(step));
    if (followed(call)->total_bytes) {
        json_object *progress = json_set_object(call->result, "progress");
        json_set_int(progress, "bytes", followed(call)->bytes);
        json_set_int(progress, "total_bytes", followed(call)->total_bytes);
    }
    call_note(call, "It goes on by itself. Wait for its end with sandbox_job, with this job_id and "
                    "wait_seconds; do not repeat the call.");
    call_succeed(call);
}

static void on_progress(void *owner, const struct error *unused) {
    struct call *call = owner;
    struct procedure *procedure = followed(call);
    json_object *steps = json_get(procedure->memory, "steps");
    const char *step = json_as_text(json_at(steps, json_length(steps) - 1));
    auto_free char *words =
        step && procedure->total_bytes
            ? xformat("%s: %s of %s", step, units_format_size(procedure->bytes).text,
                      units_format_size(procedure->total_bytes).text)
            : xstrdup(step);
    call_set_progress(call, words);
    if (procedure->outcome)
        give_outcome(call, procedure->outcome);
    else
        waiters_join(&procedure->followers, &call->step, on_progress, call);
}

static void follow(struct call *call, double seconds, bool is_its_caller) {
    *(struct following *)call_new_state(call, sizeof(struct following), following_clear) =
        (struct following){ call->services.procedures, call->job_id, is_its_caller };
    call->follows_procedure = true;
    timer_start(&call->timer, seconds, give_steps, call);
    on_progress(call, NULL);
}

static size_t count_open(const struct call *call) {
    size_t count = 0;
    list_each (struct procedure, procedure, &call->services.procedures->all)
        count += !procedure->outcome &&
                 crypto_same_digest(&procedure->caller.key->digest, &call->caller->key->digest);
    return count;
}

void procedure_start(struct call *call, const struct procedure_request *request) {
    if (count_open(call) >= MAX_OPEN_PER_KEY) {
        call_refuse(call, ERR_TOO_MANY,
                    "this key has %d calls of several steps under way, such as restarts; wait for "
                    "some to end",
                    MAX_OPEN_PER_KEY);
        return;
    }
    struct procedure *procedure = procedure_add(call, request);
    procedure->has_caller = true;
    memcpy(call->job_id, procedure->call.job_id, sizeof call->job_id);
    call->has_procedure = true;
    follow(call, call->answer_by > 0 ? MAX(call->answer_by - timer_now(), 0) : FOREVER, true);
}

void procedure_explain_absence(json_object *arguments, struct error *err) {
    if (json_get(arguments, argument_app.name))
        match_not_found(json_get_text(arguments, argument_app.name), err);
    else
        error_format(err, ERR_NOT_FOUND,
                     "this key sees no job '%.40s'; action \"list\" shows the jobs",
                     json_get_text(arguments, "job_id"));
}

// The call has no app if that is between two containers just now.
static bool is_refused(struct call *call, json_object *described) {
    struct error err;
    const struct key *key = call->caller->key;
    if (!call->app && !(described && key_reaches(key, entry_of(json_get(described, "app")).name)))
        procedure_explain_absence(call->arguments, &err);
    else if (!described || tool_check_scope(procedure_scope(described), key->scope, &err) == 0)
        return false;
    call_fail(call, &err);
    return true;
}

static void on_row(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    json_object *outcome = json_get(json_at(rows, 0), "outcome");
    if (call_failed(call, err) || is_refused(call, json_get(json_at(rows, 0), "call")))
        return;
    if (outcome)
        give_outcome(call, outcome);
    else
        call_refuse(call, ERR_NOT_FOUND,
                    "job %s is not kept. Either it is old, or the gateway stopped before it began",
                    call->job_id);
}

void procedure_ask_to_stop(struct procedures *procedures, const char *job_id) {
    struct procedure *procedure = procedure_find(procedures, job_id);
    if (procedure)
        procedure->is_asked_to_stop = true;
}

void procedure_follow(struct call *call, const char *job_id, double seconds, bool stops) {
    memcpy(call->job_id, job_id, sizeof call->job_id);
    if (!followed(call)) {
        store_ask(call->services.procedures->store, &call->step,
                  "SELECT call, outcome FROM procedures WHERE id = ?", VALUES(value_text(job_id)),
                  on_row, call);
    } else if (!is_refused(call, followed(call)->described)) {
        followed(call)->is_asked_to_stop |= stops;
        follow(call, seconds, false);
    }
}
