// The binds of all the host's containers (reconcile/plan/binds.h). One listing serves every caller
// until a container is created, or for a few seconds, since events can be lost.
#pragma once

#include "reconcile/site.h"

// All zeroes, but for `site`, has listed nothing.
struct host_binds {
    const struct site *site;
    json_object *all, *listed;
    struct op *step;
    struct list waiters;
    double listed_at;
    bool is_stale, is_listing;
};

// Calls back once `all` is current.
void host_binds_await(struct host_binds *binds, struct op **slot, op_done *done, void *owner);
void host_binds_note_creation(struct host_binds *binds);
void host_binds_close(struct host_binds *binds);
