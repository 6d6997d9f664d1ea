// What sandbox_diagnose says of the apps that it has examined. Pure.
#pragma once

#include "gateway/tools/diagnose/checks/findings.h"

// Runs every check on a list of observations, and joins the findings. `removed` is for missing.h.
void verdict_find(struct list *all, json_object *removed, struct list *findings);

// A finding as the tool's result has it. Gives a reference.
json_object *verdict_describe(const struct finding *finding);
// The app's line, with its remarks. The caller frees it.
char *verdict_summary(const struct observations *seen, const struct list *findings);
