// Follows a path as the app sees it, by asking the runner and the Engine what locate.c needs.
#pragma once

#include "gateway/call/call.h"
#include "gateway/tools/files/locate.h"

struct resolved {
    const struct location *location; // NULL after an error
    struct blueprint *blueprint;
    bool app_is_up;
    bool
        has_debugger; // call->session is the debugger's, and the location's mount is the whole root
};

// A refusal is ERR_FORBIDDEN, and still comes with `app_is_up`. What is resolved is lent.
typedef void resolve_done(struct call *call, const struct resolved *resolved,
                          const struct error *err);

// Uses call->step, and call->session, which it may change to another role's. If that is a
// debugger's, it has been ready, and the path is absolute.
void resolve_start(struct call *call, const char *path, resolve_done *done);

// Writes the ROOT and PATH by which the runner finds a location on a shared mount.
void resolve_write_path(const struct resolved *resolved, struct wire_out *fields);

// For an operate key, from which nothing is withheld, so that the runner can follow links itself:
// makes a path absolute, in the app or with in: "debugger" in that. The caller frees it.
char *resolve_in_debugger(const struct call *call, const char *typed);

// Expands a `path` argument that begins with ~.

// Returns false if there is nothing to expand. Otherwise it replaces the argument in time, and
// runs the tool again.
bool home_awaits(struct call *call);
