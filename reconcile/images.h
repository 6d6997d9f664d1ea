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
