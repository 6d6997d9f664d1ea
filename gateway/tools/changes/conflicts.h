// Tells a caller what is in the way of an undo.
#pragma once

#include "gateway/tools/changes/load.h"

// Sets the result's `conflicts` from a job's report, and returns whether there are any.
// With `restored_first` (gateway/tools/table.h), neither those paths nor the app's open files
// count.
bool conflicts_read(struct call *call, struct wire_view report);

// Fails the call with these words, the result's `conflicts`, and the later changes to those paths,
// or if there are none to any of the change's own. Uses call->step.
void conflicts_refuse(struct call *call, const struct loaded *loaded, const struct error *err);
// The usual words for the result's `conflicts`.
void conflicts_explain(const struct call *call, struct wire_view report, struct error *err);
