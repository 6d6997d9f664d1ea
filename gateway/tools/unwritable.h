// Says when a call has left a file that the app cannot use. A fix made as root often does.
// The file tools keep a file's owner, or give it its folder's, so for them only reading counts.
#pragma once

#include "gateway/call/call.h"
#include "reconcile/plan/account.h"

// `access` is that of the change's summary. The first needs no user, which is costly to find.
bool unwritable_is_possible(json_object *access, bool is_command);
// Sets `unwritable` in the result's `change`, and adds a note.
void unwritable_report(struct call *call, json_object *access, bool is_command,
                       const struct app_user *user);
