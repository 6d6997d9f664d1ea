// Lists of changes, for `sidebox changes` and `undo`.
#pragma once

#include "cli/client/client.h"

// Gives a reference to { changes }, as --key, --since and --until choose them; or NULL.
json_object *changes_fetch(const struct config *config, const char *app, struct error *err);
void changes_print(json_object *result);
