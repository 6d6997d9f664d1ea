// A procedure is a call of several steps that must end in a known state. Each step is stored before
// it runs. It holds its app's lock, goes on when its caller leaves, and is taken up again by the
// next gateway if this one dies.
//
// It runs as a call of its own, with the tool's `proceed` in place of `run`. That is called at the
// start and after a restart, and works out from the procedure's memory what is left to do.
#pragma once

#include "gateway/call/call.h"

// What a call's result has while its procedure goes on.
#define PROCEDURE_SHAPE "job_id running:boolean steps[] "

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

// For a tool's `run`: makes a procedure of the call, which ends with that or when it can wait no
// longer. With `may_go_unstored`, a full disk does not keep it from running.
void procedure_start(struct call *call, bool may_go_unstored);

// Whether a job's ID is that of a procedure of this container.
bool procedure_is_named(const char *job_id, const char *app_id);
// Ends the call with that procedure's outcome, or after `seconds` with its steps so far.
void procedure_follow(struct call *call, const char *job_id, double seconds);
// Tells it to wait for nothing more. It still ends in a known state.
void procedure_ask_to_stop(struct procedures *procedures, const char *job_id);

// The rest take the procedure's own call.

// Lends what it must remember across a restart. Its member `step` is the last one that was stored.
json_object *procedure_memory(struct call *call);
// Stores the memory and the result, with this as the step, and then goes on. `words` are for
// people.
void procedure_step(struct call *call, const char *step, const char *words,
                    void (*then)(struct call *call));
bool procedure_is_asked_to_stop(struct call *call);
