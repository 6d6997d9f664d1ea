// Links a session to its container if that is running, and never makes one.
#pragma once

#include "gateway/sandbox/session.h"

// It fails with ERR_APP_NOT_RUNNING if the container is not. After another error there may be a
// link all the same. The owner holds the session meanwhile.
void attach_start(struct session *session, struct op **slot, op_done *done, void *owner);
