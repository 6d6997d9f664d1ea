// From this machine into a sandbox.
#pragma once

#include "cli/client/copy.h"

int copy_in(struct copy *copy, struct error *err);
