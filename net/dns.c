#include "net/dns.h"

#include <ev.h>
#include <netdb.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/timer.h"
#include "common/files/descriptor.h"

enum { MAX_MESSAGE = 16384, RENEW_AFTER = 30, RETRY_AFTER = 2 };

struct hostname {
    struct node node;
    char *text;
    struct strings addresses; // from the last lookup that found any
    double resolved_at;
    bool has_failed;
    bool is_resolving;
    ev_io answer;
    struct op *failure;
    struct list waiters;
};

struct dns_lookup {
    struct op op;
    struct op *waiting;
    const struct hostname *name;
    dns_done *done;
    void *owner;
};

static struct list names;

// Reads a name from its socket, and writes back the addresses between commas.
static void *look_up(void *socket) {
    auto_fd fd = (int)(intptr_t)socket;
    char name[NI_MAXHOST] = "", address[NI_MAXHOST], answer[MAX_MESSAGE];
    struct addrinfo *all;
    if (recv(fd, name, sizeof name - 1, 0) <= 0 ||
        getaddrinfo(name, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &all) != 0)
        return NULL;
    // libcurl refuses a whole list if one address has a zone, as in fe80::1%eth0.
    size_t used = 0;
    for (const struct addrinfo *one = all; one && used < sizeof answer - sizeof address - 1;
         one = one->ai_next)
        if (getnameinfo(one->ai_addr, one->ai_addrlen, address, sizeof address, NULL, 0,
                        NI_NUMERICHOST) == 0 &&
            !strchr(address, '%'))
            used += (size_t)snprintf(answer + used, sizeof answer - used, "%s,", address);
    freeaddrinfo(all);
    send(fd, answer, used, MSG_NOSIGNAL);
    return NULL;
}

static void stop_lookup(struct hostname *name) {
    if (!name->is_resolving)
        return;
    name->is_resolving = false;
    op_cancel(&name->failure);
    ev_io_stop(EV_DEFAULT, &name->answer);
    descriptor_close(&name->answer.fd);
}

static void end_lookup(void *owner) {
    struct hostname *name = owner;
    char answer[MAX_MESSAGE + 1] = "";
    recv(name->answer.fd, answer, MAX_MESSAGE, MSG_DONTWAIT);
    stop_lookup(name);
    name->has_failed = !*answer;
    if (!name->has_failed)
        strings_free(&name->addresses);
    strings_split(&name->addresses, answer);
    name->resolved_at = timer_now();
    waiters_wake(&name->waiters, NULL);
}

static void on_answer(struct ev_loop *loop, ev_io *watcher, int events) {
    end_lookup(CONTAINER_OF(watcher, struct hostname, answer));
}

static void start_lookup(struct hostname *name) {
    if (name->is_resolving)
        return;
    name->is_resolving = true;
    int ends[2] = { -1, -1 };
    pthread_t thread;
    // NOLINTBEGIN(*-int-to-ptr): a thread's one argument is a pointer
    bool started = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 &&
                   send(ends[0], name->text, strlen(name->text), MSG_NOSIGNAL) > 0 &&
                   pthread_create(&thread, NULL, look_up, (void *)(intptr_t)ends[1]) == 0;
    // NOLINTEND(*-int-to-ptr)
    ev_io_init(&name->answer, on_answer, ends[0], EV_READ);
    if (started) {
        pthread_detach(thread);
        ev_io_start(EV_DEFAULT, &name->answer);
    } else {
        descriptor_close(&ends[1]);
        timer_start(&name->failure, 0, end_lookup, name);
    }
}

static struct hostname *get_name(const char *text) {
    list_each (struct hostname, name, &names)
        if (text_is(name->text, text))
            return name;
    struct hostname *name = xalloc(sizeof *name);
    name->text = xstrdup(text);
    list_append(&names, &name->node);
    return name;
}

static void lookup_free(struct op *op) {
    struct dns_lookup *lookup = CONTAINER_OF(op, struct dns_lookup, op);
    op_cancel(&lookup->waiting);
    free(lookup);
}

static void on_resolved(void *owner, const struct error *err) {
    struct dns_lookup *lookup = owner;
    op_end(&lookup->op);
    lookup->done(lookup->owner,
                 lookup->name->has_failed ? &(struct strings){ 0 } : &lookup->name->addresses);
    op_free(&lookup->op);
}

void dns_start(struct op **slot, const char *text, dns_done *done, void *owner) {
    struct hostname *name = get_name(text);
    struct dns_lookup *lookup = xalloc(sizeof *lookup);
    *lookup = (struct dns_lookup){ .name = name, .done = done, .owner = owner };
    op_begin(&lookup->op, slot, lookup_free);
    waiters_join(&name->waiters, &lookup->waiting, on_resolved, lookup);
    start_lookup(name);
}

const struct strings *dns_recent(const char *text) {
    struct hostname *name = get_name(text);
    double age = timer_now() - name->resolved_at;
    if (!name->addresses.count)
        return NULL;
    if (age > (name->has_failed ? RETRY_AFTER : RENEW_AFTER))
        start_lookup(name);
    return &name->addresses;
}

void dns_shutdown(void) {
    list_each (struct hostname, name, &names) {
        stop_lookup(name);
        list_remove(&name->node);
        strings_free(&name->addresses);
        free(name->text);
        free(name);
    }
}
