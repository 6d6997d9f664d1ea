// What the stages of one probe share. A task runs one probe, and then exits.
#pragma once

#include <arpa/inet.h>

#include "common/wire/frame.h"

extern struct probe {
    char *host, *scheme, *path;
    char port[8], authority[300], address[INET6_ADDRSTRLEN];
    int64_t deadline_ms;
    struct wire_out *reply;
} probe;

// Both note in the reply that a stage has failed, and return -1.
int probe_fail_for(const char *stage, enum wire_cause cause, const char *text);
int probe_fail(const char *stage, const char *text);

int64_t probe_time_left_ms(void);
bool probe_await(int fd, short events, int64_t milliseconds);
// Reads until `text` is full, the sender is done or time is up.
void probe_read_text(int fd, char *text, size_t size, int64_t extra_ms);
