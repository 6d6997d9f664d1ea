// Pulls images and builds the toolbox, each once however many wait for it,
// with progress in the log.
#pragma once

#include "docker/client.h"
#include "reconcile/plan/policy.h"

struct images;

struct images *images_new(struct docker *docker, const struct policy *policy);
void images_free(struct images *images); // after all waiting has been cancelled

// Cancelling ends the waiting, not the pull or the build. ERR_DISCONNECTED is the Engine's fault.
void images_pull(struct images *images, struct op **slot, const char *name, op_done *done,
                 void *owner);
void images_build_toolbox(struct images *images, struct op **slot, bool afresh, op_done *done,
                          void *owner);

// Pulls the image, or with `is_toolbox` builds it, unless the Engine has it.
void images_ensure(struct images *images, struct op **slot, const char *name, bool is_toolbox,
                   op_done *done, void *owner);

// Begins to fetch an image that is missing, with nobody waiting, unless that has just failed.
void images_begin(struct images *images, const char *name, bool is_toolbox);
// How far this process has got with an image, for the caller to free; NULL if it is not fetching
// it.
char *images_progress(const struct images *images, const char *name);
// Lends why its last fetch failed, or NULL.
const char *images_failure(const struct images *images, const char *name);
