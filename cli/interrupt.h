// Ctrl-C and its like, for a command that must tidy up before it ends.
#pragma once

#include <ev.h>
#include <stddef.h>

// From now on INT, TERM, HUP and QUIT are sent to `watcher`, and also end a write that is stuck.
// NULL makes them fatal again.
void interrupt_watch(ev_async *watcher);

// The signal that came last, or 0.
int interrupt_signal(void);

// Writes all of the data, however long the reader takes: that wait is the back-pressure.
// Returns -1 and sets errno on failure, to EINTR after an interrupt.
int interrupt_write(int fd, const char *data, size_t length);
