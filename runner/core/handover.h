// Passes open descriptors to another process, over a Unix socket.
#pragma once

#include <stdbool.h>

#include "common/wire/frame.h"

enum { HANDOVER_MAX = 3 };

// Sends `data`, which is not empty, with them. It never waits, and returns whether all of it went.
bool handover_send(int socket, const int *fds, size_t count, struct wire_view data);

// Returns the length of the data, or -1 unless it came whole and with `count` descriptors.
long handover_receive(int socket, int *fds, size_t count, void *data, size_t room);
