// The archive that is put into a sandbox before each start: the runner, and the folders it needs.
#pragma once

#include "reconcile/plan/account.h"

struct payload {
    bool expects_address; // the runner then exits at once if its network namespace is already dead
    int64_t app_pid;      // as a debugger sees it; 0 for any other role
};

void payload_write(struct buf *tar, struct account owner, const struct payload *payload);
void payload_write_runner(struct buf *tar); // and nothing else
