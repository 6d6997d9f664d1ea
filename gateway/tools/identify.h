// Finds the user that a call's app runs as. Its files are read as sandbox_read_file reads them,
// which also works for apps whose files the Engine cannot serve.
#pragma once

#include "gateway/call/call.h"
#include "reconcile/plan/account.h"

// The user is lent, and NULL after an error.
typedef void identify_done(void *owner, const struct app_user *user, const struct error *err);

// The first finds the user of `docker exec`, with its home.
void identify_login(struct call *call, struct op **slot, identify_done *done, void *owner);
// The second finds the user of the app's server, which may have started as root. The call's session
// keeps that, at least while `done` runs.
void identify_server(struct call *call, struct op **slot, identify_done *done, void *owner);

// Lends what the session has kept, or NULL.
const struct app_user *identify_kept(const struct call *call);
