#include "gateway/procedures/procedures.h"

#include <stdio.h>

#include "base/log.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "gateway/api/errors.h"
#include "gateway/call/audit.h"

// One procedure, as procedures.c runs it and follow.c answers for it.

struct procedure {
    struct node node;
    struct procedures *procedures;
    struct call call; // whose `job_id` is the procedure's ID
    struct caller caller;
    json_object *memory;   // with `step`, and the words of all so far as `steps`
    json_object *outcome;  // { result }, or an error as the API has it; NULL until it has ended
    struct list followers; // waiters, woken at each step and at its end
    struct op *storing;
    void (*then)(struct call *call);
    bool has_begun, has_acted, may_go_unstored, is_asked_to_stop;
    bool has_caller; // the call that began it still waits, and records how it ends
};

struct procedure *procedure_find(const struct procedures *procedures, const char *job_id);
// Makes one from a call, and starts it when its app's lock is free.
struct procedure *procedure_add(const struct call *from, bool may_go_unstored);

enum { RANDOM_PART = 12, KEPT_ENDED = 1000 };
static const double RETRY_AFTER = 5;

static struct digest check_of(const char *job_id, const char *app_id) {
    auto_free char *text = xformat("%s procedure %.*s", app_id, RANDOM_PART, job_id);
    return crypto_sha256(text, strlen(text));
}

bool procedure_is_named(const char *job_id, const char *app_id) {
    return text_is_hex(job_id, JOB_ID_LENGTH) &&
           text_starts(check_of(job_id, app_id).hex, job_id + RANDOM_PART);
}

struct procedure *procedure_find(const struct procedures *procedures, const char *job_id) {
    list_each (struct procedure, procedure, &procedures->all)
        if (text_is(procedure->call.job_id, job_id))
            return procedure;
    return NULL;
}

static struct procedure *procedure_of(struct call *call) {
    return CONTAINER_OF(call, struct procedure, call);
}

json_object *procedure_memory(struct call *call) {
    return procedure_of(call)->memory;
}

bool procedure_is_asked_to_stop(struct call *call) {
    return procedure_of(call)->is_asked_to_stop;
}

static void procedure_free(struct procedure *procedure) {
    list_remove(&procedure->node);
    op_cancel(&procedure->storing);
    call_clear(&procedure->call);
    json_object_put(procedure->call.arguments);
    json_object_put(procedure->call.result);
    entry_free(procedure->call.app);
    json_object_put(procedure->memory);
    json_object_put(procedure->outcome);
    caller_free(&procedure->caller);
    free(procedure);
}

// All that a later gateway needs to go on, even if the key has gone by then.
static json_object *describe_call(const struct call *call) {
    json_object *described = json_new_object();
    json_set_text(described, "id", call->id);
    json_set_text(described, "tool", call->tool->name);
    json_set_text(described, "key", call->caller->key->name);
    json_set_text(described, "key_digest", call->caller->key->digest.hex);
    json_set_text(described, "scope", scope_names[call->caller->key->scope]);
    json_set_text(described, "peer", call->caller->peer);
    json_set_text(described, "via", call->caller->via);
    json_set_shared(described, "app", call->app->json);
    json_set_shared(described, "arguments", call->arguments);
    return described;
}

static void store(struct procedure *procedure, store_done *done) {
    const struct call *call = &procedure->call;
    auto_json *described = describe_call(call);
    struct transaction *transaction = NULL;
    transaction_add(&transaction,
                    "INSERT INTO procedures VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (id) DO "
                    "UPDATE SET call = ?3, memory = ?4, result = ?5, outcome = ?6",
                    VALUES(value_text(call->job_id), value_number(timestamp_now()),
                           value_text(json_line(described)),
                           value_text(json_line(procedure->memory)),
                           value_text(json_line(call->result)),
                           value_text(procedure->outcome ? json_line(procedure->outcome) : NULL)));
    if (procedure->outcome)
        transaction_add(
            &transaction,
            "DELETE FROM procedures WHERE id IN (SELECT id FROM procedures WHERE outcome "
            "NOT NULL ORDER BY time DESC LIMIT -1 OFFSET ?)",
            VALUES(value_number(KEPT_ENDED)));
    store_run(procedure->procedures->store, done ? &procedure->storing : NULL, transaction, done,
              procedure);
}

// Once the app has been touched, the only way to a known state is onward.
static void on_step_stored(void *owner, json_object *rows, const struct error *err) {
    struct procedure *procedure = owner;
    if (err && !procedure->has_acted && !procedure->may_go_unstored) {
        call_refuse(
            &procedure->call, ERR_UNAVAILABLE,
            "nothing was done, since the steps cannot be stored: %s. The operator must make "
            "room for the state database",
            err->text);
        return;
    }
    procedure->has_acted = true;
    waiters_wake(&procedure->followers, NULL);
    procedure->then(&procedure->call);
}

void procedure_step(struct call *call, const char *step, const char *words,
                    void (*then)(struct call *call)) {
    struct procedure *procedure = procedure_of(call);
    json_set_text(procedure->memory, "step", step);
    json_push_text(json_ensure_array(procedure->memory, "steps"), words);
    procedure->then = then;
    store(procedure, on_step_stored);
}

static void begin(void *call) {
    ((struct call *)call)->tool->proceed(call);
}

static bool is_locked_out(const struct procedure *procedure) {
    list_each (struct procedure, other, &procedure->procedures->all) {
        if (other == procedure)
            return false;
        if (!other->outcome && text_is(other->call.app->lineage, procedure->call.app->lineage))
            break;
    }
    return true;
}

static void begin_those_that_may(struct procedures *procedures) {
    list_each (struct procedure, procedure, &procedures->all) {
        if (procedure->has_begun || !procedures->is_loaded || is_locked_out(procedure))
            continue;
        procedure->has_begun = true;
        timer_start(&procedure->call.step, 0, begin, &procedure->call);
    }
}

static void store_outcome(void *owner);

// Until it is stored, it is answered for from memory.
static void on_outcome_stored(void *owner, json_object *rows, const struct error *err) {
    struct procedure *procedure = owner;
    if (err && procedure->procedures->all.count < KEPT_ENDED)
        timer_start(&procedure->storing, RETRY_AFTER, store_outcome, procedure);
    else
        procedure_free(procedure);
}

static void store_outcome(void *owner) {
    store(owner, on_outcome_stored);
}

static void on_ended(struct call *call, const struct error *err) {
    struct procedure *procedure = procedure_of(call);
    procedure->outcome = err ? errors_describe(err) : json_new_object();
    json_set_shared(procedure->outcome, "result", err ? NULL : call->result);
    if (!procedure->has_caller)
        audit_call_end(call, &(struct call_record){ call->arguments }, audit_outcome(call, err),
                       err);
    call_clear(call);
    store_outcome(procedure);
    waiters_wake(&procedure->followers, NULL);
    begin_those_that_may(procedure->procedures);
}

// Takes the caller's key.
static struct procedure *procedure_new(struct procedures *procedures, json_object *described,
                                       struct caller caller) {
    struct procedure *procedure = xalloc(sizeof *procedure);
    struct app_entry app = entry_of(json_get(described, "app"));
    *procedure = (struct procedure){
        .procedures = procedures,
        .call = { procedures->find_tool(json_get_text_or(described, "tool", "")),
                  &procedure->caller, NULL, procedures->services, timer_now(),
                  json_object_get(json_get(described, "arguments")), .app = entry_copy(&app),
                  .app_id = app.id, .ended = on_ended },
        .caller = caller,
    };
    snprintf(procedure->call.id, sizeof procedure->call.id, "%s",
             json_get_text_or(described, "id", ""));
    return procedure;
}

struct procedure *procedure_add(const struct call *from, bool may_go_unstored) {
    struct procedures *procedures = from->services.procedures;
    auto_json *described = describe_call(from);
    struct caller caller;
    caller_copy(&caller, from->caller);
    struct procedure *procedure = procedure_new(procedures, described, caller);
    char *id = procedure->call.job_id;
    crypto_random_hex(id, RANDOM_PART + 1);
    memcpy(id + RANDOM_PART, check_of(id, from->app_id).hex, JOB_ID_LENGTH - RANDOM_PART);
    procedure->call.result = json_new_object();
    procedure->memory = json_new_object();
    procedure->may_go_unstored = may_go_unstored;
    list_append(&procedures->all, &procedure->node);
    if (is_locked_out(procedure))
        json_push_text(json_set_array(procedure->memory, "steps"),
                       "waiting for an earlier call on this app to end");
    begin_those_that_may(procedures);
    return procedure;
}

static struct caller stored_caller(json_object *described) {
    auto_keys keys = { 0 };
    struct key *key = key_keep(keys_add(&keys, json_get_text_or(described, "key", "")));
    struct caller caller = { key, .via = json_get_text(described, "via") };
    int scope = SCOPE_READ;
    units_parse_choice(json_get_text_or(described, "scope", ""), scope_names, &scope,
                       &(struct error){ 0 });
    key->scope = (enum scope)scope;
    strings_add(&key->apps, entry_of(json_get(described, "app")).name);
    snprintf(key->digest.hex, sizeof key->digest.hex, "%s",
             json_get_text_or(described, "key_digest", ""));
    snprintf(caller.peer, sizeof caller.peer, "%s", json_get_text_or(described, "peer", ""));
    return caller;
}

// They come before any that this gateway has been asked for meanwhile.
static void on_unfinished(void *owner, json_object *rows, const struct error *err) {
    struct procedures *procedures = owner;
    struct node *first_new = procedures->all.first;
    json_each (row, rows) {
        json_object *described = json_get(row, "call");
        struct procedure *procedure =
            procedure_new(procedures, described, stored_caller(described));
        snprintf(procedure->call.job_id, sizeof procedure->call.job_id, "%s",
                 json_get_text(row, "id"));
        procedure->call.result = json_object_get(json_get(row, "result"));
        procedure->memory = json_object_get(json_get(row, "memory"));
        // The caller's `via` is lent from here.
        json_set_shared(procedure->memory, "via", json_get(described, "via"));
        procedure->has_acted = true;
        list_insert(&procedures->all, &procedure->node, first_new);
        log_info("taking up an unfinished procedure", "job_id", procedure->call.job_id, "app",
                 procedure->call.app->name, "step", json_get_text(procedure->memory, "step"));
    }
    procedures->is_loaded = true;
    begin_those_that_may(procedures);
}

void procedures_open(struct procedures *procedures) {
    store_ask(procedures->store, &procedures->loading,
              "SELECT * FROM procedures WHERE outcome IS NULL ORDER BY time", NULL, on_unfinished,
              procedures);
}

void procedures_close(struct procedures *procedures) {
    op_cancel(&procedures->loading);
    list_each (struct procedure, procedure, &procedures->all) {
        if (procedure->outcome)
            store(procedure, NULL);
        procedure_free(procedure);
    }
}

// The calls that wait for a procedure: the one that began it, and those of sandbox_job.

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
    call_note(call, "It goes on by itself. Wait for its end with sandbox_job, with this job_id and "
                    "wait_seconds; do not repeat the call.");
    call_succeed(call);
}

static void on_progress(void *owner, const struct error *unused) {
    struct call *call = owner;
    struct procedure *procedure = followed(call);
    json_object *steps = json_get(procedure->memory, "steps");
    call_set_progress(call, json_as_text(json_at(steps, json_length(steps) - 1)));
    if (procedure->outcome)
        give_outcome(call, procedure->outcome);
    else
        waiters_join(&procedure->followers, &call->step, on_progress, call);
}

static void follow(struct call *call, double seconds, bool is_its_caller) {
    *(struct following *)call_new_state(call, sizeof(struct following), following_clear) =
        (struct following){ call->services.procedures, call->job_id, is_its_caller };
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

void procedure_start(struct call *call, bool may_go_unstored) {
    if (count_open(call) >= MAX_OPEN_PER_KEY) {
        call_refuse(call, ERR_TOO_MANY,
                    "this key has %d starts, stops or signals under way; wait for some to end",
                    MAX_OPEN_PER_KEY);
        return;
    }
    struct procedure *procedure = procedure_add(call, may_go_unstored);
    procedure->has_caller = true;
    memcpy(call->job_id, procedure->call.job_id, sizeof call->job_id);
    call->has_procedure = true;
    follow(call, call->answer_by > 0 ? MAX(call->answer_by - timer_now(), 0) : FOREVER, true);
}

static void on_row(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    json_object *outcome = json_get(json_at(rows, 0), "outcome");
    if (outcome)
        give_outcome(call, outcome);
    else if (!call_failed(call, err))
        call_refuse(call, ERR_NOT_FOUND,
                    "job %s is not kept. Either it is old, or the gateway stopped before it began",
                    call->job_id);
}

void procedure_ask_to_stop(struct procedures *procedures, const char *job_id) {
    struct procedure *procedure = procedure_find(procedures, job_id);
    if (procedure)
        procedure->is_asked_to_stop = true;
}

void procedure_follow(struct call *call, const char *job_id, double seconds) {
    memcpy(call->job_id, job_id, sizeof call->job_id);
    if (followed(call)) {
        follow(call, seconds, false);
    } else {
        store_ask(call->services.procedures->store, &call->step,
                  "SELECT outcome FROM procedures WHERE id = ?", VALUES(value_text(job_id)), on_row,
                  call);
    }
}
