// Calls that take several steps: showing those as they come, and how an app ended up.
#pragma once

#include "cli/client/client.h"

// As client_fetch_result. On a terminal, it prints the steps, and a bar for a copy, to stderr
// meanwhile.
json_object *procedure_fetch_result(const struct config *config, const char *tool,
                                    json_object *arguments, struct error *err);

// Prints an app's logs, and then its state. For a stop, it does not say whether it is ready.
void procedure_print_outcome(json_object *outcome, bool is_stop);
