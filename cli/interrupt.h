// Ctrl-C and its like, for a command that must tidy up before it ends.
#pragma once

#include <ev.h>
#include <stddef.h>

// Between these two, INT, TERM, HUP and QUIT are not fatal. They end a write that is stuck, and are
// sent to `watcher` unless that is NULL.
void interrupt_catch(ev_async *watcher);
void interrupt_release(void);

// The signal that came last, or 0.
int interrupt_signal(void);

// Writes all of the data, however long the reader takes: that wait is the back-pressure.
// Returns -1 and sets errno on failure, to EINTR after an interrupt.
int interrupt_write(int fd, const char *data, size_t length);

// The same, but it calls `stalled` every few seconds for as long as it has to wait.
int interrupt_write_patiently(int fd, const char *data, size_t length, void (*stalled)(void *owner),
                              void *owner);
