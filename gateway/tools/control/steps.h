// The procedure of sandbox_control_app. Its steps are:
//
//   act    take the action
//   wait   until the app is ready, or will not be
//   halt   stop the app, so that it cannot write under the undo; a reload skips this
//   undo   the changes of undo_on_failure; then `act` and `wait` once more
#pragma once

#include "gateway/call/call.h"

void steps_proceed(struct call *call);
