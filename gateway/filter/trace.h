// Finds the entries of a log that have several lines, such as stack traces. Pure.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// All zeroes is before the first line.
struct trace {
    enum { TRACE_NONE, TRACE_INDENTED, TRACE_PYTHON, TRACE_PYTHON_CHAIN, TRACE_GO } kind;
    int64_t time; // of the last line
    int lines;    // of the entry so far
};

// For each line in turn: whether it belongs to the same entry as `previous`, which may be NULL.
bool trace_goes_on(struct trace *trace, const char *previous, const char *line, int64_t time);
