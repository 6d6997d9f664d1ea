// What the audit is told about a call.
#pragma once

#include "gateway/call/call.h"

struct call_record {
    json_object *given; // the arguments before their check, since a refused call is recorded too
    struct approval approval;  // that it runs under, whose row it keeps; or one with no row
    const char *part_of;       // the ID of the call that made this one, or NULL
    bool is_left_to_approvals; // which record what becomes of it
};

// Gives a reference to the audited arguments, and to what else a line says of the call.
json_object *audit_call_details(const struct call *call, const struct call_record *record);

int audit_call_start(const struct call *call, const struct call_record *record, struct error *err);
// While the call still has its session. `err` may be NULL.
void audit_call_end(struct call *call, const struct call_record *record, const char *outcome,
                    const struct error *err);
// The outcome of a call that has ended by itself.
const char *audit_outcome(const struct call *call, const struct error *err);
