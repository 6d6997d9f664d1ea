// Keeps a mask from hiding what a shell would run, since the audit must show that. Pure.
#pragma once

#include "gateway/filter/spans.h"

// Cuts each of the script's secrets short where code could begin. It drops them all if the script
// runs text that it has put together, for then any of them could be that text.
void script_keep_code(const char *script, struct spans *spans);
