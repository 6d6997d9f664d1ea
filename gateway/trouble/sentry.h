// Watches every app for trouble, and sends one notice when that begins and one when it is over.
// It also sees to the notices of rollbacks.
#pragma once

#include "gateway/trouble/rollbacks.h"

struct sentry {
    // Set by the owner.
    struct store *store;
    struct outbox *outbox;

    struct caller caller;   // a read key for all apps, of the gateway's own
    struct call outer;      // of which its looks are inner calls
    struct lh_table *wards; // by lineage
    struct op *ticking;
    struct rollbacks rollbacks;
};

// The first reads the store, before that has other work. The third accepts one that was not opened.
int sentry_load(struct sentry *sentry, struct error *err);
void sentry_open(struct sentry *sentry, const struct services *services);
void sentry_close(struct sentry *sentry);

void sentry_note_failure(struct sentry *sentry, const char *lineage, const char *name,
                         const struct failure *failure);
