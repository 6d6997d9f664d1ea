// Notices that the app has gone, by its network namespace losing its last outside address.
#pragma once

#include <stdbool.h>

void network_open(void);
void network_turn(void);
bool network_is_lost(void);
