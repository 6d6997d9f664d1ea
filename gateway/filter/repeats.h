// Groups the lines of a log that differ only in numbers, such as times, IDs and addresses. Pure.
#pragma once

#include "base/json.h"

// Takes lines that each begin with the Engine's timestamp. Gives an array of { text, count, time,
// first_time, gap }, with each group's latest line and its time in nanoseconds, oldest first. `gap`
// is about the longest of the last few pauses between its lines. `keeps` may be NULL.
json_object *repeats_group(const char *logs, bool (*keeps)(const char *line));
// The same for whole entries (trace.h), whose `text` is that of the first of a group, and has all
// of its lines. Without `merges`, each entry is a group. They are in the order of `first_time`.
json_object *repeats_group_entries(const char *logs, bool merges);

// What the lines of a group have in common. The caller frees it.
char *repeats_shape(const char *line);
