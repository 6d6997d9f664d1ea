// Follows a path as the app sees it, by asking the runner and the Engine what locate.c needs.
#pragma once

#include "gateway/call/call.h"
#include "gateway/tools/files/locate.h"

struct resolved {
    const struct location *location; // NULL after an error
    const struct mounts *mounts;
    bool app_is_up;
    bool has_runner; // call->session reaches the location, if that is on a mount
};

// A refusal is ERR_FORBIDDEN, and still comes with `app_is_up`. What is resolved is lent.
typedef void resolve_done(struct call *call, const struct resolved *resolved,
                          const struct error *err);

// Uses call->step, and may change call->session to the rescue container's.
void resolve_start(struct call *call, const char *path, resolve_done *done);

// Writes the ROOT and PATH by which the runner finds a location on a shared mount.
void resolve_write_path(const struct location *location, struct wire_out *fields);
