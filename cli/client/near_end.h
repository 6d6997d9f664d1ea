// The near end of a tunnel: a child process that accepts connections on the local ports.
#pragma once

#include <sys/types.h>

#include "cli/client/ports.h"

struct near_end {
    pid_t pid;
    int stream; // to and from the far end
};

int near_end_start(struct near_end *end, struct ports *ports, struct error *err);
// Its connections are reset. Those that it has not accepted yet go on waiting.
void near_end_stop(struct near_end *end);
