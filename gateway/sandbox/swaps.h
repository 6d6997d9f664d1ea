// Finds out whether a bind whose source could be swapped for a link has come to lead elsewhere.
//
// Only a container that has the outer mount can tell, and no key's job may ever have run in it. So
// that mount's app gets a scout, which says where the source leads now. What a running container
// has mounted may have been a link only for a moment, so its own table of mounts is asked too.
#pragma once

#include "gateway/sandbox/session.h"

struct swaps_request {
    const char *app_id;
    const struct blueprint *blueprint; // outlives the operation
    bool checks_sources;               // where they lead now, as the next mount would find it
    struct session *mounted_in;        // optional: a linked session, whose mounts are checked
    // The error is ERR_FORBIDDEN for a swapped bind, and fit for the caller.
    session_binds_done *done;
    void *owner;
};

// If the app has any bind, sessions->host_binds is current when `done` is called with no error.
void swaps_check(struct sessions *sessions, struct op **slot, const struct swaps_request *request);
// For sessions->check_binds. A sandbox may be used while a source is swapped, as to put it back.
void swaps_check_session(struct session *session, struct op **slot, session_binds_done *done);
