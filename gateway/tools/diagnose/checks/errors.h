// Which of the errors in an app's log are trouble now. Pure.
//
// An error counts while the app fails, or while it goes on, or if a request that failed brought it.
#pragma once

#include "gateway/tools/diagnose/checks/clues.h"
#include "gateway/tools/diagnose/checks/observations.h"

// Sets `errors` and `open_errors`. Every app has its standing by then. A group among them
// `is_hearsay` if it only gives a status, or passes on that another server failed.
void errors_judge(struct observations *seen);

// The seconds after which another look at the log would show whether an error goes on; or 0.
double errors_need_wait(const struct observations *seen);

// Lends the text of the first of these groups that has a clue, or NULL.
const char *errors_find(json_object *groups, enum clue clue);
