// Why a request failed, in words for whoever made the call.
#pragma once

#include "common/wire/frame.h"

struct problem {
    enum wire_problem kind;
    char text[500];
    enum wire_advice advice;
    int cause; // an errno, or 0
};

void problem_format(struct problem *problem, enum wire_problem kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// Both evaluate to -1. The second explains errno, after what was being done to `path`.
#define problem_set(...) (problem_format(__VA_ARGS__), -1)
#define problem_from_errno(...) (problem_explain_errno(__VA_ARGS__), -1)
void problem_explain_errno(struct problem *problem, const char *verb, const char *path);

void problem_write(const struct problem *problem, struct wire_out *out, uint32_t number);
void problem_read(struct problem *problem, struct wire_view fields);
