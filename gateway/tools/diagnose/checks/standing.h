// Whether an app works. Pure.
#pragma once

#include "gateway/tools/diagnose/checks/observations.h"

// Sets `standing` and `is_trusted` of every app in a list.
void standing_judge(struct list *all);

bool standing_is_looping(const struct observations *seen);
// Lends its last health check, if that makes it unhealthy or could not even be run.
json_object *standing_failed_check(const struct observations *seen);

bool request_has_failed(const struct observations *seen, json_object *request);
// Whether a line of this time may have been caused by a request.
bool request_covers(json_object *request, int64_t time);

// Gives the time of the last failure in its access log that nothing has since made good, or 0.
int64_t standing_last_failed_answer(const struct observations *seen);
