// The work of a WIRE_FORWARD job: the far end of a tunnel (common/tunnel.h), on the job's stdin and
// stdout. Like a copy, it runs in a child of the keeper.
#pragma once

#include "common/wire/problem.h"

int forward_run(struct wire_view request, struct problem *problem);
