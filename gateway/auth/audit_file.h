// The audit log: a subscriber that appends each record to a file or a pipe, as a line of JSON.
#pragma once

#include "base/outlet.h"
#include "gateway/auth/audit.h"

struct audit_file {
    struct audit_subscriber subscriber;
    const char *path; // NULL if there is no log
    struct outlet outlet;
    bool is_failing;
};

// The path outlives it. With NULL, this and the others do nothing.
int audit_file_open(struct audit_file *file, struct audit *audit, const char *path,
                    struct error *err);
void audit_file_reopen(struct audit_file *file);
void audit_file_close(struct audit_file *file);
