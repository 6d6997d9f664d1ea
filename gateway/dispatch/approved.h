// Runs a held call once it is approved, whether or not its caller still waits, and stores its
// outcome.
#pragma once

#include "gateway/dispatch/dispatch.h"

// Takes the approval's row, and the tool that it names; or NULL if there is none.
void approved_start(struct dispatcher *dispatcher, const struct tool *tool, json_object *row);
