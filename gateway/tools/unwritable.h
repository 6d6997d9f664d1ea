// Says when a command has left a file that the app cannot write. A fix made as root often does.
#pragma once

#include "gateway/call/call.h"
#include "reconcile/plan/account.h"

// `access` is that of the change's summary. Sets `unwritable` in the result's `change`, and adds a
// note.
void unwritable_report(struct call *call, json_object *access, const struct app_user *user);
