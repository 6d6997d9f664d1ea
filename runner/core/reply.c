#include "runner/core/reply.h"

#include <errno.h>

enum { CONGESTED_BYTES = 4 << 20 };

static const struct remedy {
    int cause;
    enum wire_advice advice;
    const char *text;
} remedies[] = {
    { EACCES, .text = "The sandbox's user may not do this" },
    { EPERM, .text = "The sandbox's user may not do this" },
    { EROFS, .text = "It is mounted read-only; only the operator can change that" },
    { E2BIG, .text = "Pass large data as stdin or in a file" },
    { EAGAIN, WIRE_ADVICE_FREE_PROCESSES, "The sandbox has used up its processes (sandbox.pids)" },
};

bool reply_is_congested(const struct backlog *outbox) {
    return backlog_size(outbox) > CONGESTED_BYTES;
}

void reply_write_problem(const struct problem *problem, struct wire_out *out, uint32_t number) {
    struct problem told = *problem;
    for (size_t i = 0; i < sizeof remedies / sizeof *remedies; i++) {
        if (remedies[i].cause != problem->cause)
            continue;
        problem_format(&told, problem->kind, "%s. %s", problem->text, remedies[i].text);
        told.advice = remedies[i].advice;
    }
    problem_write(&told, out, number);
}

void reply_send_problem(const struct problem *problem, struct sender to) {
    if (to.number)
        reply_write_problem(problem, &to.outbox->bytes, to.number);
}
