// Keeps a request in the app to the mounts that it names as READABLE and LISTABLE.
//
// It judges the mount that a file really lies on, so no link and no rename can lead round it.
#pragma once

#include "common/files/place.h"
#include "runner/core/mountinfo.h"

struct confinement {
    struct wire_view request;
    struct mountinfo mounts; // the app's, as the kernel lists them
    long root;               // the ID of the one that holds its image
};

// Enters the app (app.h) as well. The request must outlive it. Free `mounts` either way.
int confine_enter(struct confinement *confinement, struct wire_view request,
                  struct problem *problem);
// Fails with PROBLEM_FORBIDDEN unless the place's file, or else its folder, may be read.
int confine_check(const struct confinement *confinement, const struct place *place,
                  struct problem *problem);
