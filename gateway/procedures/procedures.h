// A procedure is a call of several steps that must end in a known state. Each step is stored before
// it runs. It holds its apps' locks, goes on when its caller leaves, and is taken up again by the
// next gateway if this one dies.
//
// It runs as a call of its own, with the tool's `proceed` in place of `run`. That is called at the
// start and after a restart, and works out from the procedure's memory what is left to do.
#pragma once

#include "gateway/call/call.h"

// What a call's result has while its procedure goes on.
#define PROCEDURE_SHAPE \
    "job_id running:boolean steps[] progress{bytes:integer total_bytes:integer} "

struct procedures {
    // Set by the owner.
    struct store *store;
    struct services services;
    const struct tool *(*find_tool)(const char *name);

    struct list all; // in the order in which they take their locks
    struct op *loading;
    bool is_loaded;
};

void procedures_open(struct procedures *procedures);
void procedures_close(struct procedures *procedures); // what is unfinished stays stored

struct procedure_request {
    json_object *locks;   // optional: names to wait for, besides the lineage of the call's app
    enum scope scope;     // that it takes to follow or stop it, if that is more than its tool's
    bool may_go_unstored; // so a full disk does not keep it from running
};

// For a tool's `run`: makes a procedure of the call, which ends with that or when it can wait no
// longer.
void procedure_start(struct call *call, const struct procedure_request *request);

// Whether a job's ID is that of a procedure of this app.
bool procedure_is_named(const char *job_id, const char *lineage);
// Lends the entry of the app of a procedure that is under way, or NULL.
json_object *procedure_find_app(const struct procedures *procedures, const char *job_id);
// Gives an array of an app's procedures that are under way and that this scope may follow, as jobs
// are listed.
json_object *procedures_list(const struct procedures *procedures, const char *lineage,
                             enum scope scope);
// Whether any holds this lock or waits for it. Until those that are stored are known, any may.
bool procedures_want(const struct procedures *procedures, const char *lock);
// Ends the call with that procedure's outcome, or after `seconds` with its steps so far. With
// `stops` it first does as the next.
void procedure_follow(struct call *call, const char *job_id, double seconds, bool stops);
// For a call about any job, whose arguments have led to no app that its key sees.
void procedure_explain_absence(json_object *arguments, struct error *err);
// Tells it to wait for nothing more. It still ends in a known state.
void procedure_ask_to_stop(struct procedures *procedures, const char *job_id);

// The rest take the procedure's own call. Its `memory` is what it must remember across a restart,
// and has the last step that was stored as `step`.

// Stores the memory and the result, with this as the step, and then goes on. `words` are for
// people.
void procedure_step(struct call *call, const char *step, const char *words,
                    void (*then)(struct call *call));

// These also take a call that is no procedure, such as a preview.
void procedure_tell(struct call *call, const char *words); // of a step that is not stored
void procedure_tell_bytes(struct call *call, int64_t bytes, int64_t total); // of the step in hand
bool procedure_is_asked_to_stop(struct call *call);
// Takes another lock, unless a procedure that has begun holds it.
bool procedure_claim(struct call *call, const char *lock);
