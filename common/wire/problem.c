#include "common/wire/problem.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void problem_format(struct problem *problem, enum wire_problem kind, const char *format, ...) {
    va_list values;
    va_start(values, format);
    problem->kind = kind;
    problem->advice = WIRE_ADVICE_NONE;
    problem->cause = 0;
    vsnprintf(problem->text, sizeof problem->text, format, values);
    va_end(values);
}

static enum wire_problem kind_of(int cause) {
    switch (cause) {
    case ENOENT:
    case ENOTDIR:
        return PROBLEM_NOT_FOUND;
    case EACCES:
    case EPERM:
    case EROFS:
        return PROBLEM_FORBIDDEN;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
        return PROBLEM_INVALID;
    case E2BIG:
        return PROBLEM_TOO_LARGE;
    case EAGAIN:
        return PROBLEM_TOO_MANY;
    default:
        return PROBLEM_FAILED;
    }
}

void problem_explain_errno(struct problem *problem, const char *verb, const char *path) {
    int cause = errno;
    problem_format(problem, kind_of(cause), "cannot %s %.250s: %s", verb, path, strerror(cause));
    problem->cause = cause;
}

void problem_write(const struct problem *problem, struct wire_out *out, uint32_t number) {
    size_t frame = wire_open_frame(out, number, WIRE_ERROR);
    wire_put_number(out, TAG_PROBLEM, problem->kind);
    wire_put_text(out, TAG_TEXT, problem->text);
    if (problem->advice)
        wire_put_number(out, TAG_ADVICE, problem->advice);
    wire_close_frame(out, frame);
}

void problem_read(struct problem *problem, struct wire_view fields) {
    struct wire_view text = wire_get(fields, TAG_TEXT);
    int64_t kind = wire_number(fields, TAG_PROBLEM), advice = wire_number(fields, TAG_ADVICE);
    problem_format(problem,
                   kind >= 0 && kind <= PROBLEM_NOT_UNDOABLE ? (enum wire_problem)kind
                                                             : PROBLEM_FAILED,
                   "%.*s", (int)text.length, text.data ? text.data : "");
    if (advice >= 0 && advice <= WIRE_ADVICE_USE_DEBUGGER)
        problem->advice = (enum wire_advice)advice;
}
