#include "net/linger.h"

#include <errno.h>
#include <ev.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/timer.h"

enum { MAX_LINGERING = 128, LINGER_SECONDS = 5 };

struct lingerer {
    struct node node;
    ev_io reader;
    struct op *deadline;
};

static void linger_free(void *owner) {
    struct lingerer *linger = owner;
    list_remove(&linger->node);
    ev_io_stop(EV_DEFAULT, &linger->reader);
    op_cancel(&linger->deadline);
    close(linger->reader.fd);
    free(linger);
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events) {
    char dropped[65536];
    ssize_t got = recv(watcher->fd, dropped, sizeof dropped, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        linger_free(CONTAINER_OF(watcher, struct lingerer, reader));
}

void linger_start(struct list *lingering, int fd) {
    int copy = lingering->count < MAX_LINGERING ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return;
    struct lingerer *linger = xalloc(sizeof *linger);
    list_append(lingering, &linger->node);
    ev_io_init(&linger->reader, on_readable, copy, EV_READ);
    ev_io_start(EV_DEFAULT, &linger->reader);
    timer_start(&linger->deadline, LINGER_SECONDS, linger_free, linger);
}

void linger_stop_all(struct list *lingering) {
    list_each (struct lingerer, linger, lingering)
        linger_free(linger);
}
