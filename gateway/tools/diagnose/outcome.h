// The result of sandbox_diagnose, put together from this host's apps and its peers' results. Pure.
#pragma once

#include "base/json.h"

enum verdict { VERDICT_OK, VERDICT_UNKNOWN, VERDICT_BROKEN };

void outcome_begin(json_object *result);

// Makes a verdict at least this bad: that of a project, or with a NULL one that of the app alone.
void outcome_add_verdict(json_object *result, const char *project, const char *app,
                         enum verdict verdict);
void outcome_add_peer(json_object *result, json_object *peer);

// Puts all in order, and gives the number of findings that had to be left out.
size_t outcome_end(json_object *result);
