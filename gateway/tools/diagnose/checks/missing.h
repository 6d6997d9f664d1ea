// The services that a project had, and has no longer. Pure.
#pragma once

#include "gateway/tools/diagnose/checks/findings.h"

// `removed` is as gateway/tools/history/removed.h gives it, without those whose service still has
// a container. The other checks have run.
void missing_check(struct list *all, json_object *removed, struct list *findings);
