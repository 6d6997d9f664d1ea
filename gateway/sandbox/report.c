#include "gateway/sandbox/report.h"

#include <inttypes.h>

#include "base/crypto.h"
#include "base/signals.h"
#include "base/utf8.h"

enum { MAX_LISTENERS = 200 };
static const int64_t LARGEST = INT64_C(1) << 60;

void report_text(json_object *result, const char *key, struct wire_view fields, enum wire_tag tag) {
    struct wire_view value = wire_get(fields, tag);
    if (value.data)
        json_set(result, key, json_new_bytes(value.data, value.length));
}

static void set_signal(json_object *result, int64_t number) {
    if (!number)
        json_set(result, "signal", NULL);
    else if (signal_name(number))
        json_set_format(result, "signal", "SIG%s", signal_name(number));
    else
        json_set_format(result, "signal", "SIG%d", (int)number);
}

void report_state(struct wire_view report, json_object *result) {
    report_text(result, "job_id", report, TAG_JOB);
    json_set_bool(result, "running", wire_number(report, TAG_RUNNING));
    if (wire_has(report, TAG_EXIT_CODE))
        json_set_int(result, "exit_code", wire_count(report, TAG_EXIT_CODE, 255));
    else
        json_set(result, "exit_code", NULL);
    set_signal(result, wire_count(report, TAG_SIGNAL, 127));
    json_set_bool(result, "timed_out", wire_number(report, TAG_TIMED_OUT));
    json_set_bool(result, "oom_killed", wire_number(report, TAG_OOM_KILLED));
    json_set_int(result, "duration_ms", wire_count(report, TAG_DURATION_MS, LARGEST));
    if (wire_number(report, TAG_HAS_CHILDREN))
        json_set_bool(result, "has_children", true);
    if (wire_number(report, TAG_DISK_FULL))
        json_set_bool(result, "disk_full", true);
}

json_object *report_listeners(struct wire_view reply) {
    json_object *listeners = json_new_array();
    wire_each (item, reply, TAG_ITEM) {
        if (json_length(listeners) == MAX_LISTENERS)
            break;
        json_object *listener = json_push_object(listeners);
        report_text(listener, "protocol", item, TAG_SCHEME);
        report_text(listener, "address", item, TAG_ADDRESS);
        json_set_int(listener, "port", wire_count(item, TAG_PORT, UINT16_MAX));
        json_set_text(listener, "owner", wire_number(item, TAG_OURS) ? "sandbox" : "app");
    }
    return listeners;
}
