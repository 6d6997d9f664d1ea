// An edit as the flags of a docker command, for an owner to paste. Pure.
#pragma once

#include "base/json.h"

enum flags_of { FLAGS_OF_RUN, FLAGS_OF_SERVICE_UPDATE };

// Secrets are masked. The caller frees the text.
char *flags_write(json_object *edit, enum flags_of command);
