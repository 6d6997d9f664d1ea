// Whether an app works. Pure.
#pragma once

#include "gateway/tools/diagnose/checks/observations.h"

// Sets the fields from `standing` to `is_trusted` of every app in a list, and `has_failed` of each
// request.
void standing_judge(struct list *all);

bool standing_is_looping(const struct observations *seen);
// Lends its last health check, if that makes it unhealthy or could not even be run.
json_object *standing_failed_check(const struct observations *seen);

bool request_has_failed(const struct observations *seen, json_object *request);
// The lines that a request may have caused are from the first of these times until the second.
int64_t request_opens(json_object *request);
int64_t request_closes(json_object *request);
bool request_covers(json_object *request, int64_t time);
