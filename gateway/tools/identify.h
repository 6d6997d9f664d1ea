// Finds the user that a call's app runs as. Its files are read as sandbox_read_file reads them,
// which also works for apps whose files the Engine cannot serve.
#pragma once

#include "gateway/call/call.h"
#include "reconcile/plan/account.h"

// The user is lent, and NULL after an error. With `is_guess`, a file could not be read, so groups
// may be missing.
typedef void identify_done(struct call *call, const struct app_user *user, bool is_guess,
                           const struct error *err);

// Uses call->step. Without `needs_home`, the user's home may be wrong.
void identify_start(struct call *call, bool needs_home, identify_done *done);
