#include "gateway/procedures/procedures_internal.h"

#include <stdio.h>

#include "base/log.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "gateway/api/errors.h"
#include "gateway/call/audit.h"

enum { RANDOM_PART = 12, KEPT_ENDED = 1000 };
static const double RETRY_AFTER = 5;

static struct digest check_of(const char *job_id, const char *lineage) {
    auto_free char *text = xformat("%s procedure %.*s", lineage, RANDOM_PART, job_id);
    return crypto_sha256(text, strlen(text));
}

bool procedure_is_named(const char *job_id, const char *lineage) {
    return text_is_hex(job_id, JOB_ID_LENGTH) &&
           text_starts(check_of(job_id, lineage).hex, job_id + RANDOM_PART);
}

struct procedure *procedure_find(const struct procedures *procedures, const char *job_id) {
    list_each (struct procedure, procedure, &procedures->all)
        if (text_is(procedure->call.job_id, job_id))
            return procedure;
    return NULL;
}

enum scope procedure_scope(json_object *described) {
    int scope = SCOPE_OPERATE;
    units_parse_choice(json_get_text_or(described, "needs", ""), scope_names, &scope,
                       &(struct error){ 0 });
    return (enum scope)scope;
}

static struct procedure *procedure_of(struct call *call) {
    return CONTAINER_OF(call, struct procedure, call);
}

bool procedure_is_asked_to_stop(struct call *call) {
    return call->is_procedure && procedure_of(call)->is_asked_to_stop;
}

static void procedure_free(struct procedure *procedure) {
    list_remove(&procedure->node);
    op_cancel(&procedure->storing);
    call_clear(&procedure->call);
    json_object_put(procedure->call.arguments);
    json_object_put(procedure->call.result);
    entry_free(procedure->call.app);
    excerpt_free(&procedure->call.output);
    json_object_put(procedure->described);
    json_object_put(procedure->memory);
    json_object_put(procedure->outcome);
    caller_free(&procedure->caller);
    free(procedure);
}

static json_object *describe_call(const struct call *call,
                                  const struct procedure_request *request) {
    json_object *described = json_new_object();
    json_set_text(described, "id", call->id);
    json_set_text(described, "tool", call->tool->name);
    json_set_int(described, "began", timestamp_now());
    caller_store(call->caller, described);
    json_set_text(described, "needs", scope_names[MAX(request->scope, call->tool->scope)]);
    json_set_text(described, "proof", call->proof);
    json_object *locks = json_set_array(described, "locks");
    json_push_text(locks, call->app->lineage);
    json_each (lock, request->locks)
        json_push_new(locks, lock);
    json_set_shared(described, "app", call->app->json);
    json_set_shared(described, "arguments", call->arguments);
    return described;
}

static void store(struct procedure *procedure, store_done *done) {
    const struct call *call = &procedure->call;
    struct transaction *transaction = NULL;
    transaction_add(&transaction,
                    "INSERT INTO procedures VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (id) DO "
                    "UPDATE SET call = ?3, memory = ?4, result = ?5, outcome = ?6",
                    VALUES(value_text(call->job_id), value_number(timestamp_now()),
                           value_text(json_line(procedure->described)),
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

static void add_words(struct procedure *procedure, const char *words) {
    json_object *steps = json_ensure_array(procedure->memory, "steps");
    if (words && !text_is(json_as_text(json_at(steps, json_length(steps) - 1)), words))
        json_push_text(steps, words);
    procedure->total_bytes = 0;
}

void procedure_step(struct call *call, const char *step, const char *words,
                    void (*then)(struct call *call)) {
    struct procedure *procedure = procedure_of(call);
    json_set_text(procedure->memory, "step", step);
    add_words(procedure, words);
    procedure->then = then;
    store(procedure, on_step_stored);
}

void procedure_tell(struct call *call, const char *words) {
    if (!call->is_procedure)
        return;
    add_words(procedure_of(call), words);
    waiters_wake(&procedure_of(call)->followers, NULL);
}

void procedure_tell_bytes(struct call *call, int64_t bytes, int64_t total) {
    if (!call->is_procedure)
        return;
    procedure_of(call)->bytes = bytes;
    procedure_of(call)->total_bytes = MAX(total, bytes);
    waiters_wake(&procedure_of(call)->followers, NULL);
}

// One that has waited for its lock may find that its app has another container by now.
static void begin(void *owner) {
    struct call *call = owner;
    json_object *entry = local_apps_find(call->services.local_apps, call->app->lineage);
    if (!procedure_of(call)->has_acted && entry &&
        !local_apps_name(call->services.local_apps, call->app_id))
        call_turn_to(call, entry);
    call->memory = json_object_get(procedure_of(call)->memory);
    call->scratch = json_new_object();
    call->tool->proceed(call);
}

static bool holds(const struct procedure *procedure, const char *lock) {
    json_each (held, procedure->outcome ? NULL : json_get(procedure->described, "locks"))
        if (text_is(json_as_text(held), lock))
            return true;
    return false;
}

json_object *procedure_find_app(const struct procedures *procedures, const char *job_id) {
    const struct procedure *procedure = procedure_find(procedures, job_id);
    return procedure ? json_get(procedure->described, "app") : NULL;
}

json_object *procedures_list(const struct procedures *procedures, const char *lineage,
                             enum scope scope) {
    json_object *listed = json_new_array();
    list_each (struct procedure, procedure, &procedures->all) {
        const struct call *call = &procedure->call;
        if (procedure->outcome || !text_is(call->app->lineage, lineage) ||
            procedure_scope(procedure->described) > scope)
            continue;
        json_object *item = json_push_object(listed);
        int64_t began = json_get_int(procedure->described, "began");
        json_set_text(item, "job_id", call->job_id);
        json_set_bool(item, "running", true);
        json_set_int(item, "duration_ms", (timestamp_now() - began) / (NANOSECONDS / 1000));
        json_set_text(item, "time", timestamp_format(began, true).text);
        json_set_text(item, "key", call->caller->key->name);
        json_set_text(item, "tool", call->tool->name);
        json_set_shared(item, "action", json_get(call->arguments, "action"));
    }
    return listed;
}

bool procedures_want(const struct procedures *procedures, const char *lock) {
    list_each (struct procedure, procedure, &procedures->all)
        if (holds(procedure, lock))
            return true;
    return !procedures->is_loaded;
}

bool procedure_claim(struct call *call, const char *lock) {
    list_each (struct procedure, other, &call->services.procedures->all)
        if (&other->call != call && other->has_begun && holds(other, lock))
            return false;
    if (call->is_procedure && !holds(procedure_of(call), lock))
        json_push_text(json_get(procedure_of(call)->described, "locks"), lock);
    return true;
}

// A later one may hold a lock that it has claimed on its way.
static bool is_locked_out(const struct procedure *procedure) {
    bool is_earlier = true;
    list_each (struct procedure, other, &procedure->procedures->all) {
        is_earlier &= other != procedure;
        json_each (lock, json_get(procedure->described, "locks"))
            if (other != procedure && (is_earlier || other->has_begun) &&
                holds(other, json_as_text(lock)))
                return true;
    }
    return false;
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
    call_turn_to(call, json_get(procedure->described, "app"));
    if (json_get(procedure->described, "began")) // perhaps under an earlier gateway
        call->began =
            timer_now() -
            (double)(timestamp_now() - json_get_int(procedure->described, "began")) / NANOSECONDS;
    if (!procedure->has_caller)
        audit_call_end(call, &(struct call_record){ call->arguments }, audit_outcome(call, err),
                       err);
    call_clear(call);
    // The rest may hold secrets, and files.
    auto_json *memory = procedure->memory;
    procedure->memory = json_new_object();
    json_set_shared(procedure->memory, "step", json_get(memory, "step"));
    json_set_shared(procedure->memory, "steps", json_get(memory, "steps"));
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
                  .app_id = app.id, .proof = json_get_text(described, "proof"),
                  .is_procedure = true, .ended = on_ended },
        .described = json_object_get(described),
        .caller = caller,
    };
    snprintf(procedure->call.id, sizeof procedure->call.id, "%s",
             json_get_text_or(described, "id", ""));
    return procedure;
}

struct procedure *procedure_add(const struct call *from, const struct procedure_request *request) {
    struct procedures *procedures = from->services.procedures;
    auto_json *described = describe_call(from, request);
    struct caller caller;
    caller_copy(&caller, from->caller);
    struct procedure *procedure = procedure_new(procedures, described, caller);
    char *id = procedure->call.job_id;
    crypto_random_hex(id, RANDOM_PART + 1);
    memcpy(id + RANDOM_PART, check_of(id, from->app->lineage).hex, JOB_ID_LENGTH - RANDOM_PART);
    procedure->call.result = json_new_object();
    procedure->memory = json_new_object();
    procedure->may_go_unstored = request->may_go_unstored;
    list_append(&procedures->all, &procedure->node);
    if (is_locked_out(procedure))
        json_push_text(json_set_array(procedure->memory, "steps"),
                       "waiting for an earlier call on this app to end");
    begin_those_that_may(procedures);
    return procedure;
}

// They come before any that this gateway has been asked for meanwhile.
static void on_unfinished(void *owner, json_object *rows, const struct error *err) {
    struct procedures *procedures = owner;
    struct node *first_new = procedures->all.first;
    json_each (row, rows) {
        json_object *described = json_get(row, "call");
        struct procedure *procedure =
            procedure_new(procedures, described, caller_restore(described));
        snprintf(procedure->call.job_id, sizeof procedure->call.job_id, "%s",
                 json_get_text(row, "id"));
        procedure->call.result = json_object_get(json_get(row, "result"));
        procedure->memory = json_object_get(json_get(row, "memory"));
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
