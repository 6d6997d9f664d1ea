// The Engine, the settings and the image fetches of one process.
#pragma once

#include "docker/containers.h"
#include "reconcile/plan/policy.h"

// What every pass of a process shares. It outlives them all.
struct site {
    struct docker *docker;
    const struct policy *policy;
    struct images *images;
    bool
        fetches_for_status; // a status that finds an image missing fetches it, to say how that goes
};
