// Removes all that a snapshot or a clone has on the Engine: containers, networks and volumes. Each
// must have both the label and a name of ours.
#pragma once

#include "base/op.h"
#include "reconcile/plan/identity.h"
#include "reconcile/site.h"

struct sweep_request {
    const char *label, *id; // LABEL_CLONE or LABEL_SNAPSHOT; with no ID, all that have it
    bool dry_run;
    void (*each)(void *owner, const char *name); // optional: before each removal
    op_done *done;                               // with the last failure, after all were tried
    void *owner;
};

void sweep_start(const struct site *site, struct op **slot, const struct sweep_request *request);
