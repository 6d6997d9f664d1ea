// An app's log, as the checks read it. Pure.
#pragma once

#include "base/json.h"

// All zeroes is an empty one.
struct log_summary {
    // Groups (gateway/filter/repeats.h), oldest first. One that reports a failure has `is_error`,
    // and `is_visitors` if the fault is a client's.
    json_object *groups;
    // By path, from its access log: { status, time } of the last answer, and `good_at` of the last
    // good one.
    json_object *answers;
    int64_t first_ready, last_ready; // of the lines in which it says that it is ready, or 0
    bool is_cut;                     // it has older lines, which were not read
};

// Both take masked lines. Those of the first begin with the Engine's timestamp, and replace what
// the summary had. Those of the second were added to a file at about that time.
void log_summary_read(struct log_summary *log, const char *lines, bool is_cut);
void log_summary_add_file(struct log_summary *log, const char *path, const char *lines,
                          int64_t time);
void log_summary_free(struct log_summary *log);

// The status in a line of an access log, or 0 for any other line.
int log_status_of(const char *line);
