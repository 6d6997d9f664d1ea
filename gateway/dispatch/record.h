// What the audit is told about a call.
#pragma once

#include "gateway/auth/audit.h"
#include "gateway/call/call.h"

struct call_record {
    json_object *given;    // the arguments before their check, since a refused call is recorded too
    json_object *approval; // { id, decided_by } of the one that it runs under, or NULL
    bool is_left_to_approvals; // which record what becomes of it
};

// Gives a reference to the audited arguments, and to what else a line says of the call.
json_object *record_details(const struct audit *audit, const struct call_record *record,
                            const struct call *call);

int record_start(struct audit *audit, const struct call_record *record, const struct call *call,
                 struct error *err);
// While the call still has its session. `err` may be NULL.
void record_end(struct audit *audit, const struct call_record *record, struct call *call,
                const char *outcome, const struct error *err);
