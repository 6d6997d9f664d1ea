// A runner's report on a job, as fields of a result. Pure, and safe on any bytes.
#pragma once

#include "base/json.h"
#include "common/wire/frame.h"

// job_id, running, exit_code, signal, timed_out, oom_killed, duration_ms, has_children,
// disk_full.
void report_state(struct wire_view report, json_object *result);

// An array of { protocol, address, port, owner } from the items of a reply. Gives a reference.
json_object *report_listeners(struct wire_view reply);

// Sets a text field from a reply, unless it is absent.
void report_text(json_object *result, const char *key, struct wire_view fields, enum wire_tag tag);

#define REPORT_SHAPE                                                       \
    "job_id running:boolean exit_code:integer? signal? timed_out:boolean " \
    "oom_killed:boolean duration_ms:integer has_children:boolean disk_full:boolean "
