// The runner's own files in a sandbox. reconcile/payload.c puts them there.
#pragma once

#define HOME_SOCKET "/.sidebox/run/socket"

// Not empty when the app had a network address as the sandbox was being started.
#define HOME_EXPECTS_ADDRESS "/.sidebox/expects-address"
