// What an undo would do to the files as they are now, for whoever is asked to approve it.
#pragma once

#include "common/manifest.h"
#include "gateway/call/call.h"

// Ends the call with { diff, proof }, from a job's report (runner/undo/foresight.h) on this
// manifest.
void undo_preview_finish(struct call *call, const struct manifest *manifest,
                         struct wire_view report);
