// Finds the image that a sandbox's container is made from, and fetches what is missing. For a
// virtual machine that takes two: the sandbox's image, and then the VM image that holds it.
#pragma once

#include "reconcile/images.h"
#include "reconcile/plan/blueprint.h"
#include "reconcile/site.h"

// The image is lent. With ERR_NOT_FOUND it is the first that is missing; after any other error it
// means nothing. `inspected` is the sandbox's own image, or NULL if that is missing.
typedef void image_found(void *owner, const struct image *image, json_object *inspected,
                         const struct error *err);

void image_find(const struct site *site, struct op **slot, struct image_need need,
                image_found *done, void *owner);

// Pulls or builds until nothing is missing. Cancelling ends only the waiting.
void image_ensure(const struct site *site, struct op **slot, struct image_need need, op_done *done,
                  void *owner);
