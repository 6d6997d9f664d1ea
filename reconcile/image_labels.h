// A container has its image's labels too, and whoever built the image is not its owner. So a label
// that the image also has may narrow the sandbox, and nothing else.
#pragma once

#include "reconcile/site.h"

// Takes the other labels out of an inspected container, and returns false. If its image's labels
// are not known yet, it does nothing, and returns true.
bool image_labels_must_ask(const struct site *site, json_object *app);

// Asks for them, and then does the same. Where the Engine no longer has the image, every label
// counts as the owner's.
void image_labels_ask(const struct site *site, struct op **slot, json_object *app, op_done *done,
                      void *owner);
