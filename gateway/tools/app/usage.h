// A debugger's survey of an app, read into figures. Pure, and safe on any bytes.
#pragma once

#include "base/json.h"
#include "common/wire/frame.h"

// Gives { resources, processes, mounts, changed, open_files }. `resources` is as
// sandbox_inspect_app has it.
//
//     process: { pid, parent, name, uid, groups, age_ms, threads, open_files, limit }
//     mount:   { path, mode, uid, gid, has_access_list, is_replaced }
//     changed: { path, uid, time }, in nanoseconds
//     open file: { path, pid, size, is_deleted }, which is a log or else deleted
json_object *usage_read(struct wire_view reply, json_object *app);
