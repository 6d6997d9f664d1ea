#include "cli/interrupt.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/alloc.h"

static volatile sig_atomic_t received;
static ev_async *volatile listener;

static void on_signal(int number) {
    received = number;
    if (listener)
        ev_async_send(EV_DEFAULT_UC, listener);
}

// libev's own signal watchers would restart the write.
static void handle_with(void (*handler)(int number)) {
    static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
    for (size_t i = 0; i < COUNT(signals); i++) {
        struct sigaction before;
        sigaction(signals[i], NULL, &before);
        if (before.sa_handler != SIG_IGN || signals[i] != SIGHUP) // nohup
            sigaction(signals[i], &(struct sigaction){ .sa_handler = handler }, NULL);
    }
}

void interrupt_catch(ev_async *watcher) {
    listener = watcher;
    handle_with(on_signal);
}

void interrupt_release(void) {
    handle_with(SIG_DFL);
}

int interrupt_signal(void) {
    return received;
}

static void on_alarm(int number) {
}

static int write_some(int fd, const char **data, size_t *length) {
    ssize_t wrote = write(fd, *data, *length);
    if (wrote >= 0) {
        *data += wrote;
        *length -= (size_t)wrote;
    } else if (errno == EAGAIN) {
        poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1);
    } else if (errno != EINTR) {
        return -1;
    }
    return 0;
}

int interrupt_write_patiently(int fd, const char *data, size_t length, void (*stalled)(void *owner),
                              void *owner) {
    enum { STALL_SECONDS = 10 };
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
    while (length && !received) {
        alarm(STALL_SECONDS);
        int result = write_some(fd, &data, &length);
        alarm(0);
        if (result < 0)
            return -1;
        if (length && stalled)
            stalled(owner);
    }
    errno = EINTR;
    return length ? -1 : 0;
}

int interrupt_write(int fd, const char *data, size_t length) {
    return interrupt_write_patiently(fd, data, length, NULL, NULL);
}
