// From a sandbox, or from an app's image, to this machine.
#pragma once

#include "cli/client/copy.h"

int copy_out(struct copy *copy, struct error *err);
