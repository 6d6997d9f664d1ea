#include "runner/tasks/probe_state.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "runner/core/loop.h"

struct probe probe;

int probe_fail_for(const char *stage, enum wire_cause cause, const char *text) {
    wire_put_text(probe.reply, TAG_STAGE, stage);
    wire_put_number(probe.reply, TAG_CAUSE, cause);
    wire_put_text(probe.reply, TAG_TEXT, text);
    return -1;
}

int probe_fail(const char *stage, const char *text) {
    return probe_fail_for(stage, CAUSE_OTHER, text);
}

int64_t probe_time_left_ms(void) {
    int64_t left = probe.deadline_ms - loop_now_ms();
    return left > 1 ? left : 1;
}

bool probe_await(int fd, short events, int64_t milliseconds) {
    errno = ETIMEDOUT;
    return poll(&(struct pollfd){ .fd = fd, .events = events }, 1, (int)milliseconds) > 0;
}

void probe_read_text(int fd, char *text, size_t size, int64_t extra_ms) {
    size_t used = 0;
    for (ssize_t got; used < size - 1 && probe_await(fd, POLLIN, probe_time_left_ms() + extra_ms) &&
                      (got = read(fd, text + used, size - 1 - used)) > 0;)
        used += (size_t)got;
    text[used] = '\0';
}
