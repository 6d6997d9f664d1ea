#include "runner/problem.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void problem_format(struct problem *problem, enum wire_problem kind, const char *format, ...) {
    va_list values;
    va_start(values, format);
    problem->kind = kind;
    vsnprintf(problem->text, sizeof problem->text, format, values);
    va_end(values);
}

void problem_explain_errno(struct problem *problem, const char *verb, const char *path) {
    static const struct {
        int number;
        enum wire_problem kind;
        const char *advice;
    } known[] = {
        { ENOENT, PROBLEM_NOT_FOUND, "" },
        { ENOTDIR, PROBLEM_NOT_FOUND, "" },
        { EACCES, PROBLEM_FORBIDDEN, ". The sandbox's user may not do this" },
        { EPERM, PROBLEM_FORBIDDEN, ". The sandbox's user may not do this" },
        { EROFS, PROBLEM_FORBIDDEN,
          ". It is mounted read-only; only the operator can change that" },
        { EISDIR, PROBLEM_INVALID, "" },
        { ELOOP, PROBLEM_INVALID, "" },
        { ENAMETOOLONG, PROBLEM_INVALID, "" },
        { E2BIG, PROBLEM_TOO_LARGE, ". Pass large data as stdin or in a file" },
        { EAGAIN, PROBLEM_TOO_MANY,
          ". The sandbox has used up its processes (sandbox.pids): kill a job with sandbox_job, or "
          "call sandbox_reset" },
    };
    int number = errno;
    enum wire_problem kind = PROBLEM_FAILED;
    const char *advice = "";
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (known[i].number == number) {
            kind = known[i].kind;
            advice = known[i].advice;
        }
    }
    problem_format(problem, kind, "cannot %s %.250s: %s%s", verb, path, strerror(number), advice);
}

void problem_write(const struct problem *problem, struct wire_out *out, uint32_t number) {
    size_t frame = wire_open_frame(out, number, WIRE_ERROR);
    wire_put_number(out, TAG_PROBLEM, problem->kind);
    wire_put_text(out, TAG_TEXT, problem->text);
    wire_close_frame(out, frame);
}

void problem_send(const struct problem *problem, struct sender to) {
    // Number 0 is for requests whose answer nobody wants.
    if (to.number)
        problem_write(problem, &to.link->output.bytes, to.number);
}
