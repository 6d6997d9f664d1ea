// The arguments `since` and `until`, each of which is a duration or a time. Pure.
#pragma once

#include "base/json.h"

#define SINCE_FORMS "10m, or 2026-01-31T12:00:00Z."

// A tool's `check`.
int since_check(json_object *arguments, struct error *err);
// Each gives the time that checked arguments mean, or 0 if they have none.
int64_t since_read(json_object *arguments, int64_t now);
int64_t since_read_until(json_object *arguments, int64_t now);
