// Undoes a change: gives each of its paths the state that it had before.
#pragma once

#include "runner/undo/undoing.h"

// The report has a CONFLICT, of a PATH, a TEXT and HAD_WRITER, for each path that was left alone,
// as far as they fit, and their number as CONFLICTS. If the first check finds any, nothing is
// touched; later ones come with PARTIAL. It has a SET_ASIDE for each file that could not be copied
// and was renamed instead of removed, a REOPEN for each whose writer still has the removed one, and
// as SIZE the number of paths that were restored.
//
// The caller holds the sandbox's lock. Nothing that the change did not create is ever removed.
// After a failure some paths are restored, and a second run finishes the rest.
int restore_run(const struct restore_request *request, struct wire_out *report,
                struct problem *problem);
