// Pulls images and builds the toolbox, VM and compose images, each once however many wait for it,
// with progress in the log.
#pragma once

#include "docker/client.h"
#include "reconcile/plan/policy.h"

struct images;

struct images *images_new(struct docker *docker, const struct policy *policy);
void images_free(struct images *images); // after all waiting has been cancelled

struct image {
    const char *name;
    enum image_kind { IMAGE_PULLED, IMAGE_TOOLBOX, IMAGE_VM, IMAGE_COMPOSE } kind;
    json_object *guest; // of a VM image: the sandbox's image, inspected
};

// `afresh` builds without the cache. Cancelling ends the waiting, not the pull or the build.
// ERR_DISCONNECTED is the Engine's fault.
void images_fetch(struct images *images, struct op **slot, const struct image *image, bool afresh,
                  op_done *done, void *owner);

// Begins to fetch an image that is missing, with nobody waiting, unless that has just failed.
void images_begin(struct images *images, const struct image *image);
// How far this process has got with an image, for the caller to free; NULL if it is not fetching
// it.
char *images_progress(const struct images *images, const char *name);
// Lends what the Engine said when its last fetch failed, or NULL.
const char *images_cause(const struct images *images, const char *name);
// Lends why its last fetch failed, or NULL.
const char *images_failure(const struct images *images, const char *name);
