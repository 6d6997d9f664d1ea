// What the audit is told about a call.
#pragma once

#include "gateway/auth/audit.h"
#include "gateway/call/call.h"

struct call_record {
    char id[13];
    json_object *given; // the arguments before their check, since a refused call is recorded too
};

int record_start(struct audit *audit, const struct call_record *record, const struct call *call,
                 struct error *err);
void record_end(struct audit *audit, const struct call_record *record, const struct call *call,
                const char *outcome);
