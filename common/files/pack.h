// Writes a file or a folder as a bundle. Devices and sockets within a folder are left out.
#pragma once

#include "common/files/place.h"

// About how many bytes the bundle has.
int64_t pack_estimate(const struct place *source);

// Blocks until `fd` has taken all of it.
int pack_write(const struct place *source, int fd, struct problem *problem);
