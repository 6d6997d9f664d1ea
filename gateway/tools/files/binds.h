// Finds out whether a bind's source has been replaced on the host since the app started, as by
// `sed -i` or a repointed link. The app keeps the old one, and a sandbox keeps whichever was there
// at its own start.
#pragma once

#include "gateway/call/call.h"

enum bind_state {
    BIND_CURRENT,  // as far as can be seen; also for a path on no bind
    BIND_REPLACED, // the app and the sandbox both have the old one
    BIND_DIVERGED, // the sandbox has a newer one than the app
};

typedef void binds_done(struct call *call, enum bind_state state);

// Uses call->step. `path` is the app's, or the sandbox's for a moved mount, and call->session has
// been ready.
void binds_compare(struct call *call, const char *path, binds_done *done);

// Whether call->session reaches the same file as the app does.
bool binds_is_apps_view(const struct call *call, enum bind_state state);

// Lends what the caller should be told, after the path; NULL if it is current.
const char *binds_remark(const struct call *call, enum bind_state state);
