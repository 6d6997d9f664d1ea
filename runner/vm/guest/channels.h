// A guest's links, which are the relay's channels. It stands in for runner/core/links.h.
#pragma once

#include "runner/core/links.h"

// The guest's runner is started with this word, and has the serial port as this descriptor.
#define CHANNELS_COMMAND "guest"
enum { CHANNELS_PORT_FD = 3 };

int channels_open(struct link_handlers handlers);
void channels_turn(void);
