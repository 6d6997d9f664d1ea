// Takes a call through a table of *stages*. Each is a function that ends, now or later, with
// stages_next or stages_fail, or by ending the call or starting another table.
//
// In a procedure, a stage that names a step has that stored first. The next gateway begins again at
// the last stored step, so every stage from there on must be safe to repeat.
#pragma once

#include "docker/containers.h"
#include "gateway/call/call.h"

struct stage {
    void (*run)(struct call *call);
    // Optional: it runs for each item of this array, in the call's memory or else in its scratch.
    // The array may grow meanwhile.
    const char *each;
    bool (*applies)(struct call *call); // optional: to the call, or to the item
    const char *step, *words;           // as for procedure_step; words alone are only shown
    const struct sequence *part;        // in place of `run`: all of that, which stores no step
};

struct sequence {
    const struct stage *stages; // ends with a row that has neither a function nor a part
    void (*fail)(struct call *call, const struct error *err); // NULL in a part: the outer one's
};

void stages_start(struct call *call, const struct sequence *sequence);
// Starts at the stage that names this step, and returns whether there is one.
bool stages_start_at(struct call *call, const struct sequence *sequence, const char *step);

// Starts at the last stored step, if one of these has it. The list ends with NULL.
bool stages_resume(struct call *call, const struct sequence *const *all);

json_object *stages_item(const struct call *call);
void stages_next(struct call *call);
// Once a step has been stored, a stage that has lost the Engine is repeated instead, for minutes.
void stages_fail(struct call *call, const struct error *err);
void stages_refuse(struct call *call, enum error_kind kind, const char *format, ...) PRINTF(3, 4);
// If there is an error, does as stages_fail and returns true.
bool stages_failed(struct call *call, const struct error *err);
// Repeats the stage after a moment and returns true, unless it has been repeated that often.
bool stages_repeat(struct call *call, int most);
void stages_repeat_part(struct call *call); // the innermost, from its start and after a moment

// For a sequence's `fail`. Before any step is stored it fails the call. After that, the memory gets
// the error as `failure` and `failure_kind`, and `undoing` starts.
void stages_abandon(struct call *call, const struct error *err, const struct sequence *undoing);

// For a sequence's `fail`, where there is no way back: tries again a few times, notes it, and goes
// on.
void stages_carry_on(struct call *call, const struct error *err);

// Callbacks whose owner is the call, which go on or fail.
op_done stages_on_done;
docker_done stages_on_answer;
store_done stages_on_stored;
// The Engine fails an update of a container that exits meanwhile, so this repeats it a few times. A
// container that has gone is no failure.
docker_done stages_on_updated;

// Asks the Engine about something, and goes on with `then`. The answer is lent, and NULL if there
// is no such thing. Uses call->step.
void stages_look(struct call *call, docker_query *query, const char *name,
                 void (*then)(struct call *call, json_object *found));
