// What an undo would do to the files as they are now, for whoever is asked to approve it.
#pragma once

#include "runner/undo/restore.h"

// Writes a PROOF, which stands for all that the undo would overwrite, and an ITEM for each path. An
// item has its PATH, the MODE of what is there, and if they are small the present content as
// OLD_DATA and the future one as DATA. Paths that do not fit are left out, and MORE says so.
void foresight_write(const struct restore_request *request, struct wire_out *report);

// Whether the files are still those of that proof.
bool foresight_holds(const struct manifest *change, struct wire_view proof);
