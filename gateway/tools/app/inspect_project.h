// sandbox_inspect_app, when it is given a project.
#pragma once

#include "gateway/call/call.h"

// Ends the call, which needs USES_ENGINE, USES_APPS and USES_HISTORY.
void inspect_project_run(struct call *call);

#define INSPECT_PROJECT_SHAPE                                                         \
    "project apps[]{app service state status image ports[]} "                         \
    "volumes[]{name size_bytes:integer created_at used_by[]{app path} last_used_by} " \
    "images[]{image id digest size_bytes:integer app revision:integer} "
