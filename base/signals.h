// Signals by name.
#pragma once

#include <stdint.h>

// Lends a name such as HUP, or NULL.
const char *signal_name(int64_t number);

// Reads HUP, SIGHUP, -HUP, RTMIN+3 or 1, in any case. Gives 0 for anything else.
int signal_parse(const char *typed);
