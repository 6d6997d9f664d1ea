#include "gateway/api/problems.h"

int problem_as_error(const struct problem *problem, struct error *err) {
    static const enum error_kind kinds[] = {
        [PROBLEM_FAILED] = ERR_UNAVAILABLE,        [PROBLEM_INVALID] = ERR_INVALID,
        [PROBLEM_NOT_FOUND] = ERR_NOT_FOUND,       [PROBLEM_FORBIDDEN] = ERR_FORBIDDEN,
        [PROBLEM_TOO_LARGE] = ERR_TOO_LARGE,       [PROBLEM_TOO_MANY] = ERR_TOO_MANY,
        [PROBLEM_CONFLICT] = ERR_CHANGED_SINCE,    [PROBLEM_TIMED_OUT] = ERR_UNAVAILABLE,
        [PROBLEM_NOT_UNDOABLE] = ERR_NOT_UNDOABLE,
    };
    static const enum advice advice[] = {
        [WIRE_ADVICE_END_JOBS] = ADVICE_END_JOBS,
        [WIRE_ADVICE_FREE_PROCESSES] = ADVICE_FREE_PROCESSES,
        [WIRE_ADVICE_USE_DEBUGGER] = ADVICE_USE_DEBUGGER,
    };
    error_format(err, kinds[problem->kind], "%s", problem->text);
    err->advice = err->kind == ERR_NOT_UNDOABLE ? ADVICE_GO_WITHOUT_UNDO : advice[problem->advice];
    return -1;
}
