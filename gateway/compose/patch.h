// The lines of a project's files that a key is shown. Pure.
#pragma once

#include "base/buf.h"
#include "gateway/filter/mask.h"

// Adds one file's part of a unified diff, from hunks that have no context. Lines are masked, and of
// a long one only what differs is shown, since it may hold other services too.
void patch_add_file(struct buf *patch, const char *name, const char *hunks,
                    const struct masker *masker, bool is_dotenv);

// For a snippet of YAML (wishes.h). The caller frees it.
char *patch_mask_yaml(const char *text, const struct masker *masker);
