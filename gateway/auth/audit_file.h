// The audit log: a subscriber that appends each record to a file or a pipe, as a line of JSON.
#pragma once

#include "base/outlet.h"
#include "gateway/auth/audit.h"

struct audit_file {
    struct audit_subscriber subscriber;
    const char *path; // NULL until it is open
    double keep;      // the seconds for which a rotated file stays
    struct outlet outlet;
    int64_t unchecked; // the bytes since its size was last looked at
    struct op *ageing;
    bool is_open, is_failing;
};

// The path outlives it. On a full disk, the file is made once there is room.
int audit_file_open(struct audit_file *file, struct audit *audit, const char *path, double keep,
                    struct error *err);
void audit_file_reopen(struct audit_file *file);
void audit_file_close(struct audit_file *file);
