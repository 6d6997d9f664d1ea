// Sends each of a gateway's requests on to the guest, and its replies back. Those that are about
// the app's network are served here instead, where that network is.
#pragma once

#include "runner/core/links.h"

// Gives the handlers for a machine's links. `local` serves the requests that stay here.
struct link_handlers route_open(struct link_handlers local);
// Call it before the links' turn.
void route_turn(void);
