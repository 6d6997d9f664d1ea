// One listing of all containers, which queues the apps that need a pass. It repairs lost events.
#pragma once

#include "controller/apps.h"

// With `thorough`, every app gets a pass; otherwise only those that seem to need one.
// A listing that fails queues nothing.
void resync_start(struct apps *apps, struct op **slot, bool thorough, op_done *done, void *owner);
