// A pin is a path that some container has as the source of a bind. Docker follows a link there when
// it next starts that container, so neither a pin nor a folder above it may be replaced.
#pragma once

#include "common/files/place.h"

// Takes a request's PINs for this process. They are lent until the next call.
void pins_use(struct wire_view request);

// Whether the place is a pin, or a folder above one. Its path must have no link in it after the
// mount.
bool pins_hold(const struct place *place);
