// Where a gateway keeps its files, for it and for the commands that work on those.
#pragma once

#include "gateway/gateway.h"

// Each gives the path that the settings name, or else the usual one; the caller frees it. They give
// NULL and an error if the user has no home.
char *state_folder(const struct gateway_options *options, struct error *err);
char *state_keys_file(const struct gateway_options *options, struct error *err);

// Makes the folder if it is missing, for its owner alone.
int state_make_folder(const struct gateway_options *options, struct error *err);
// Does that, and fills in the folder, the keys file and the audit log.
int state_settle(struct gateway_options *options, struct error *err);
