// A debugger's survey of an app, read into figures. Pure, and safe on any bytes.
#pragma once

#include "base/json.h"
#include "common/wire/frame.h"

// Gives { resources, processes, mounts, changed }. `resources` is as sandbox_inspect_app has it.
//
//     process: { pid, parent, name, uid, groups, age_ms, threads, open_files, limit }
//     mount:   { path, mode, uid, gid, has_access_list, is_replaced }
//     changed: { path, uid, time }, in nanoseconds
json_object *usage_read(struct wire_view reply, json_object *app);

// The CPUs that an inspected app may use; 0 for no limit.
double usage_cpu_limit(json_object *app);
