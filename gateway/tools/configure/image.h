// The stage that finds a member's image, and pulls it if need be. It sets the member's `image`,
// which is the name to create it from, and its `new_image` (plan.h).
//
// An image that the app has run is meant by its ID, since its tag may have moved on. It then goes
// by its digest, or else is *pinned*: it gets a tag of its own, which also keeps it from being
// pruned.
#pragma once

#include "gateway/call/call.h"

void image_choose(struct call *call);
