// What an undo would do to the files as they are now, for whoever is asked to approve it.
#pragma once

#include "changes/manifest.h"
#include "gateway/call/call.h"

// Ends the call with { diff, proof }, from a job's report (changes/foresight.h) on this manifest.
void undo_preview_finish(struct call *call, const struct manifest *manifest,
                         struct wire_view report);
