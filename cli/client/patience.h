// Says on stderr why a command has not started yet, while its sandbox's image is pulled or built.
#pragma once

#include "cli/client/client.h"

// Asks the gateway from time to time, until it is cancelled. `app` may be NULL; both are lent.
void patience_start(struct op **slot, const struct client *client, const char *app);
