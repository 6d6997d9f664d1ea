// The audit log: JSON lines, appended to a file. With no file, every record succeeds.
#pragma once

#include "base/json.h"
#include "base/text.h"

struct audit {
    const char *path;
    const struct strings *secrets; // replaced wherever they appear, as generated keys are
    int fd;
    bool failing;
    double refusal_allowance, refusal_counted_at;
    int64_t refusals_left_out;
};

// Strings may be NULL.
struct audit_record {
    const char *call; // the same on a write call's two lines
    const char *key, *peer, *via, *app, *tool;
    const char *subject_name, *subject; // such as "command" or "path", and its value
    const char *action, *job_id;
    const char *outcome; // "started", "ok", "cancelled" or an error's code
    json_object *exit_code;
    bool rescue;
    double seconds; // negative for none
};

int audit_open(struct audit *audit, const char *path, const struct strings *secrets,
               struct error *err);
void audit_reopen(struct audit *audit);
void audit_close(struct audit *audit);

// Writes the whole line or nothing, and logs when that begins and stops failing. Records with no
// key are limited to ten a second, so that strangers cannot fill the disk; the next says how many
// were left out.
int audit_write(struct audit *audit, const struct audit_record *record, struct error *err);
