// One listing of all containers, which queues the apps that need a look. It repairs lost events.
#pragma once

#include "controller/apps.h"

// With `thorough`, every app gets a look; otherwise only those that the listing shows to be amiss.
// A listing that fails queues nothing.
void resync_start(struct apps *apps, struct op **slot, bool thorough, op_done *done, void *owner);
