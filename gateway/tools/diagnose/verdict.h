// What sandbox_diagnose says of one app. Pure.
#pragma once

#include "gateway/tools/diagnose/checks.h"

// Runs every check, and gives an array of findings.
json_object *verdict_findings(const struct observations *seen);
// The app's line. The caller frees it.
char *verdict_summary(const struct observations *seen);
