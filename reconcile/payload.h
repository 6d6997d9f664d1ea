// The archive that is put into a sandbox before each start: the runner, and the folders it needs.
#pragma once

#include "reconcile/plan/account.h"

// With `expects_address`, the runner exits at once if its network namespace is already dead.
void payload_write(struct buf *tar, struct account owner, bool expects_address);
