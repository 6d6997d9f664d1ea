// Runs a held call once it is approved, whether or not its caller still waits, and stores its
// outcome.
#pragma once

#include "gateway/dispatch/dispatch.h"

// `tool` is the one that it names, or NULL if there is none.
void approved_start(struct dispatcher *dispatcher, const struct tool *tool,
                    const struct approval *approval);
