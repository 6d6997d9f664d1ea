// Before a container goes: ends its jobs, so that their changes are sealed, and collects those.
#pragma once

#include "gateway/sandbox/session.h"

// It succeeds at once if the container is not running, and gives up if its jobs have not
// ended after `seconds`. After an error, changes may be left. The owner holds the session
// meanwhile.
void wind_up_start(struct session *session, struct op **slot, double seconds, op_done *done,
                   void *owner);
