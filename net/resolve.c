#include "net/resolve.h"

#include <ev.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timer.h"

enum { MAX_MESSAGE = 16384 };

struct resolve {
    struct op op;
    ev_io answer;
    struct op *failure;
    resolve_done *done;
    void *owner;
};

// Reads a name from its socket, and writes back the addresses between commas.
static void *look_up(void *socket) {
    auto_fd fd = (int)(intptr_t)socket;
    char name[NI_MAXHOST] = "", address[NI_MAXHOST], answer[MAX_MESSAGE];
    struct addrinfo *all;
    if (recv(fd, name, sizeof name - 1, 0) <= 0 ||
        getaddrinfo(name, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &all) != 0)
        return NULL;
    size_t used = 0;
    for (const struct addrinfo *one = all; one && used < sizeof answer - sizeof address - 1;
         one = one->ai_next)
        if (getnameinfo(one->ai_addr, one->ai_addrlen, address, sizeof address, NULL, 0,
                        NI_NUMERICHOST) == 0)
            used += (size_t)snprintf(answer + used, sizeof answer - used, "%s,", address);
    freeaddrinfo(all);
    send(fd, answer, used, MSG_NOSIGNAL);
    return NULL;
}

static void resolve_free(struct op *op) {
    struct resolve *resolve = CONTAINER_OF(op, struct resolve, op);
    op_cancel(&resolve->failure);
    ev_io_stop(EV_DEFAULT, &resolve->answer);
    file_close(&resolve->answer.fd);
    free(resolve);
}

static void resolve_finish(void *owner) {
    struct resolve *resolve = owner;
    char answer[MAX_MESSAGE + 1] = "";
    recv(resolve->answer.fd, answer, MAX_MESSAGE, MSG_DONTWAIT);
    auto_strings addresses = { 0 };
    strings_split(&addresses, answer);
    op_end(&resolve->op);
    resolve->done(resolve->owner, &addresses);
    op_free(&resolve->op);
}

static void on_answer(struct ev_loop *loop, ev_io *watcher, int events) {
    resolve_finish(CONTAINER_OF(watcher, struct resolve, answer));
}

void resolve_start(struct op **slot, const char *name, resolve_done *done, void *owner) {
    struct resolve *resolve = xalloc(sizeof *resolve);
    *resolve = (struct resolve){ .done = done, .owner = owner };
    op_begin(&resolve->op, slot, resolve_free);
    int ends[2] = { -1, -1 };
    pthread_t thread;
    // NOLINTBEGIN(*-int-to-ptr): a thread's one argument is a pointer
    bool started = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 &&
                   send(ends[0], name, strlen(name), MSG_NOSIGNAL) > 0 &&
                   pthread_create(&thread, NULL, look_up, (void *)(intptr_t)ends[1]) == 0;
    // NOLINTEND(*-int-to-ptr)
    ev_io_init(&resolve->answer, on_answer, ends[0], EV_READ);
    if (started) {
        pthread_detach(thread);
        ev_io_start(EV_DEFAULT, &resolve->answer);
    } else {
        file_close(&ends[1]);
        timer_start(&resolve->failure, 0, resolve_finish, resolve);
    }
}
