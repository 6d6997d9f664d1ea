// Keeps every opted-in app's sandbox in step with it, from events and from listings.
#pragma once

#include "reconcile/site.h"

struct controller_options {
    double resync;
    int64_t workers;
    bool once, dry_run;
};

struct controller;

// `finished` runs when --once has converged, and when a drain is over. `well` is false if, with
// --once, the Engine could not be listed or an app has no sandbox.
struct controller *controller_start(const struct site *site,
                                    const struct controller_options *options,
                                    void (*finished)(void *owner, bool well), void *owner);

// Takes no new work, and finishes what it has seen for at most 5 s.
void controller_drain(struct controller *controller);

// Lends why it is not following the Engine just now, or NULL.
const char *controller_last_error(const struct controller *controller);

void controller_update_metrics(const struct controller *controller);
void controller_free(struct controller *controller);
