// The app whose processes a debugger is among. In a sandbox there is none.
#pragma once

#include <sys/types.h>

#include "common/wire/problem.h"

// Learns whether this is a debugger. If so, it gives jobs APP_PID and APP_ROOT.
void app_open(void);
// Its first process, or 0.
pid_t app_pid(void);
// Gives a pidfd for that process, or -1 and errno.
int app_open_exit_notice(void);

// Call the first in each turn of the loop.
void app_turn(void);
bool app_has_ended(void);

// Makes the app's root this process's own, for good. Only a child may call it.
int app_enter(struct problem *problem);
// Does so if the request has IN_APP.
int app_enter_if_asked(struct wire_view request, struct problem *problem);
// What to put before one of the app's paths to reach it from here; "" in a sandbox.
const char *app_root(void);

// Serves WIRE_SIGNAL.
int app_signal(struct wire_view request, struct wire_out *reply, struct problem *problem);
// When that was last done, in microseconds since 1970; or 0.
int64_t app_signalled_us(void);
