// Moves a staged file or folder onto its target, through the one write path.
#pragma once

#include "files/place.h"

// Checks every entry before it changes any. No link below the target is followed: it may have
// come from the other side, or mean something else to the app. Each EXCLUDE among `exclusions` is
// a path below the target that is left alone.
int merge_tree(struct place *staged, struct place *target, struct wire_view exclusions,
               struct problem *problem);
