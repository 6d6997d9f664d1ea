// One procedure, as procedures.c runs it and follow.c answers for it.
#pragma once

#include "gateway/procedures/procedures.h"

struct procedure {
    struct node node;
    struct procedures *procedures;
    struct call call; // whose `job_id` is the procedure's ID
    struct caller caller;
    json_object *described; // all that a later gateway needs to go on, even if the key has gone
    json_object *memory;    // with `step`, and the words of all so far as `steps`
    json_object *outcome;   // { result }, or an error as the API has it; NULL until it has ended
    struct list followers;  // waiters, woken at each step and at its end
    int64_t bytes, total_bytes; // of the step in hand, if it copies
    struct op *storing;
    void (*then)(struct call *call);
    bool has_begun, has_acted, may_go_unstored, is_asked_to_stop;
    bool has_caller; // the call that began it still waits, and records how it ends
};

struct procedure *procedure_find(const struct procedures *procedures, const char *job_id);
// Makes one from a call, and starts it when its locks are free.
struct procedure *procedure_add(const struct call *from, const struct procedure_request *request);
enum scope procedure_scope(json_object *described); // that it takes to follow or stop it
