// Moves a staged file or folder onto its target, through the one write path.
#pragma once

#include "common/files/place.h"

struct merge_rules {
    struct wire_view exclusions; // an EXCLUDE for each path below the target that is left alone
    bool drops_set_id;           // of a file that is replaced, since the content is not trusted
};

// Checks every entry before it changes any. No link below the target is followed: it may have
// come from the other side, or mean something else to the app.
int merge_tree(struct place *staged, struct place *target, const struct merge_rules *rules,
               struct problem *problem);
