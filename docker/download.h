// A container's file or folder as one whole archive. Unlike archive.h it takes as long as the
// Engine needs, and holds the container's lock meanwhile, so it is for one that is being replaced.
#pragma once

#include "docker/client.h"

// The archive is lent. One of more than `most` bytes fails with ERR_TOO_LARGE.
typedef void download_done(void *owner, const struct buf *tar, const struct error *err);
void download_archive(struct docker *docker, struct op **slot, const char *container,
                      const char *path, size_t most, download_done *done, void *owner);
