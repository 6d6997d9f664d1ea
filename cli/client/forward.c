// `sidebox forward`. The local ports outlast any one tunnel, and so an app's restart.
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "base/timer.h"
#include "cli/client/attach.h"
#include "cli/interrupt.h"
#include "cli/run.h"
#include "common/files/descriptor.h"
#include "common/tunnel.h"
#include "gateway/api/advice.h"
#include "gateway/api/routes.h"
#include "net/url.h"

// The local ports of `sidebox forward`, and where each leads.

enum { LISTENERS_PER_PORT = 2 }; // for IPv4 and IPv6

// All zeroes is empty.
struct ports {
    size_t count;
    struct port {
        int local;    // 0 asks for any, until it listens
        char *target; // HOST:PORT
    } items[TUNNEL_MAX_TARGETS];
    // Each port's in turn. They do not block, and some may be -1.
    struct pollfd listeners[LISTENERS_PER_PORT * TUNNEL_MAX_TARGETS];
    size_t listener_count;
};

// Takes "LOCAL:" from the front, where ":" alone stands for any port. Gives -1 if there is neither.
static long take_local(const char **rest) {
    size_t digits = strspn(*rest, TEXT_DIGITS);
    if ((*rest)[digits] != ':')
        return -1;
    long local = strtol(*rest, NULL, 10);
    *rest += digits + 1;
    return local;
}

// Reads [LOCAL:][HOST:]PORT.
static int ports_add(struct ports *ports, const char *typed, struct error *err) {
    auto_free char *text = text_lower(text_tidy(typed));
    if (text_ends(text, "/udp"))
        return error_set(err, ERR_INVALID, "only TCP can be forwarded, not %s", text);
    if (text_ends(text, "/tcp")) // as compose and `docker ps` write it
        text[strlen(text) - strlen("/tcp")] = '\0';
    const char *rest = text;
    long local = take_local(&rest);
    auto_free char *target = xformat("%s%s", strchr(rest, ':') ? "" : "localhost:", rest);
    auto_url url = { 0 };
    if (local > UINT16_MAX || strpbrk(target, "/@?#") || !url_parse(target, "tcp", &url) ||
        url.port <= 0)
        return error_set(
            err, ERR_INVALID,
            "'%.100s' must be [LOCAL:][HOST:]PORT, with ports up to 65535: for example "
            "5432, 15432:5432, db:5432 or 15432:db:5432. It always listens on loopback",
            typed);
    if (ports->count == TUNNEL_MAX_TARGETS)
        return error_set(
            err, ERR_INVALID,
            "at most %d ports can be forwarded at once; run a second command for the rest",
            TUNNEL_MAX_TARGETS);
    ports->items[ports->count++] =
        (struct port){ local < 0 ? url.port : (int)local, url_authority(&url) };
    return 0;
}

// Learns the port if it was 0. Returns -1 and sets errno on failure.
static int listen_at(int family, struct port *port) {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = { .v6 = { AF_INET6, htons((uint16_t)port->local), .sin6_addr = in6addr_loopback } };
    if (family == AF_INET)
        address.v4 =
            (struct sockaddr_in){ AF_INET, address.v6.sin6_port, { htonl(INADDR_LOOPBACK) } };
    socklen_t size = family == AF_INET ? sizeof address.v4 : sizeof address.v6;
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, &address.any, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, &address.any, &size) < 0)
        descriptor_close(&fd);
    else
        port->local = ntohs(address.v4.sin_port);
    return fd;
}

static int add_listener(struct ports *ports, int family, struct port *port) {
    int fd = listen_at(family, port);
    ports->listeners[ports->listener_count++] = (struct pollfd){ fd, POLLIN };
    return fd;
}

// On loopback only.
static int ports_listen(struct ports *ports, struct error *err) {
    for (struct port *port = ports->items; port < ports->items + ports->count; port++) {
        // IPv6 may be off. But if another program has the port there, `localhost` would reach that.
        if (add_listener(ports, AF_INET, port) < 0 ||
            (add_listener(ports, AF_INET6, port) < 0 && errno == EADDRINUSE))
            return error_set(err, ERR_UNAVAILABLE,
                             "cannot listen on port %d: %s. Put another local port first, or 0 for "
                             "any, as in 0:%s",
                             port->local, strerror(errno), port->target);
    }
    return 0;
}

static void ports_free(struct ports *ports) {
    for (size_t i = 0; i < ports->count; i++)
        free(ports->items[i].target);
    for (size_t i = 0; i < ports->listener_count; i++)
        descriptor_close(&ports->listeners[i].fd);
}

// The near end of a tunnel: a child process that accepts connections on the local ports.

struct near_end {
    pid_t pid;
    int stream; // to and from the far end
};

static void on_refused(void *owner, size_t target, struct wire_view reason) {
    const struct ports *ports = owner;
    auto_free char *text = xstrndup(reason.data, MIN(reason.length, 300));
    fprintf(stderr, "sidebox: cannot connect to %s: %s\n", ports->items[target].target,
            text_make_printable(text));
}

// Past the tunnel's limit, connections wait in their listener's queue.
static _Noreturn void serve(struct ports *ports, int stream) {
    static struct tunnel tunnel;
    tunnel = (struct tunnel){ stream, stream, ports->count, on_refused, ports };
    fcntl(stream, F_SETFL, O_NONBLOCK);
    while (tunnel_turn(&tunnel, ports->listeners,
                       tunnel_has_room(&tunnel) ? ports->listener_count : 0)) {
        for (size_t i = 0; i < ports->listener_count; i++) {
            int fd = ports->listeners[i].revents && tunnel_has_room(&tunnel)
                         ? accept4(ports->listeners[i].fd, NULL, NULL, SOCK_NONBLOCK)
                         : -1;
            if (fd >= 0)
                tunnel_open(&tunnel, fd, i / LISTENERS_PER_PORT);
        }
    }
    tunnel_free(&tunnel);
    _exit(0);
}

static int near_end_start(struct near_end *end, struct ports *ports, struct error *err) {
    int ends[2] = { -1, -1 };
    end->pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (end->pid == 0) {
        close(ends[0]);
        serve(ports, ends[1]);
    }
    descriptor_close(&ends[1]);
    end->stream = ends[0];
    if (end->pid > 0)
        return 0;
    descriptor_close(&end->stream);
    return error_set(err, ERR_UNAVAILABLE, "cannot start a process: %s", strerror(errno));
}

// Its connections are reset. Those that it has not accepted yet go on waiting.
static void near_end_stop(struct near_end *end) {
    kill(end->pid, SIGKILL);
    waitpid(end->pid, NULL, 0);
    descriptor_close(&end->stream);
}

enum { GATEWAY_PATIENCE = 20, MOST_FAILURES = 5 };

struct forward {
    struct client client;
    struct ports ports;
    json_object *arguments;
    struct near_end near_end;
    size_t attempts, failures; // of the last, in a row, that were not the app's
    bool has_started;          // this attempt
};

static void forward_free(struct forward *forward) {
    client_close(&forward->client);
    ports_free(&forward->ports);
    json_object_put(forward->arguments);
}

static void on_started(void *owner) {
    struct forward *forward = owner;
    forward->has_started = true;
    if (forward->attempts > 1) {
        fputs("sidebox: forwarding again\n", stderr);
        return;
    }
    for (size_t i = 0; i < forward->ports.count; i++)
        printf("127.0.0.1:%d -> %s\n", forward->ports.items[i].local,
               forward->ports.items[i].target);
    fflush(stdout);
}

static int on_output(void *owner, const char *data, size_t length, struct error *err) {
    const struct forward *forward = owner;
    if (interrupt_write(forward->near_end.stream, data, length) == 0)
        return 0;
    return error_set(err, ERR_UNAVAILABLE, "the sandbox broke the tunnel's protocol");
}

static int run_tunnel(struct forward *forward, struct error *err) {
    forward->attempts++;
    forward->has_started = false;
    if (near_end_start(&forward->near_end, &forward->ports, err) < 0)
        return EXIT_FAILURE;
    int code = attach_run(&forward->client,
                          &(struct attachment){ ROUTE_FORWARD, forward->arguments,
                                                forward->near_end.stream, on_output,
                                                .started = on_started, .owner = forward },
                          err);
    near_end_stop(&forward->near_end);
    return code;
}

// What a person decided, by a key, a denial or a kill, is not tried again.
static bool may_pass(const struct forward *forward, const struct error *err) {
    return (forward->attempts > 1 || forward->has_started) && err->kind != ERR_UNAUTHORIZED &&
           err->kind != ERR_FORBIDDEN && err->kind != ERR_DENIED;
}

static void turn_away_waiting(const struct ports *ports) {
    for (size_t i = 0; i < ports->listener_count; i++)
        for (int fd; (fd = accept(ports->listeners[i].fd, NULL, NULL)) >= 0;)
            tunnel_reset(fd);
}

// Connections wait in their listener's queue meanwhile.
static bool gateway_comes_back(const struct forward *forward) {
    for (double end = timer_now() + GATEWAY_PATIENCE; timer_now() < end; client_pause(0.2)) {
        auto_buf answer = { 0 };
        if (client_fetch(&forward->client, "/readyz", NULL, &answer, &(struct error){ 0 }) == 200)
            return true;
    }
    return false;
}

// A tunnel is made again only for a connection, so an idle forward asks nobody for approval.
static int keep_forwarding(struct forward *forward, struct error *err) {
    for (;;) {
        int code = run_tunnel(forward, err);
        if (interrupt_signal())
            return code;
        if (!err->kind)
            error_format(err, ERR_DENIED, "%s",
                         code ? "the forward was killed in the sandbox"
                              : "the process that accepts connections has ended");
        bool is_apps_fault = err->kind == ERR_APP_NOT_RUNNING || err->kind == ERR_APP_NOT_FOUND;
        forward->failures = forward->has_started || is_apps_fault ? 0 : forward->failures + 1;
        if (!may_pass(forward, err) || forward->failures == MOST_FAILURES)
            return EXIT_FAILURE;
        if (err->kind == ERR_SANDBOX_RESTARTED)
            error_format(err, err->kind,
                         "the app has stopped, or the link to its sandbox was lost");
        if (err->kind == ERR_UNAVAILABLE && forward->has_started)
            error_format(err, err->kind, "the connection to the gateway has ended");
        auto_free char *why = advice_message(err, AUDIENCE_PERSON);
        client_tell("%s", why);
        client_tell("the next connection will try again");
        if (!forward->has_started)
            turn_away_waiting(&forward->ports);
        while (poll(forward->ports.listeners, forward->ports.listener_count, -1) < 0 &&
               errno == EINTR)
            continue;
        if (!gateway_comes_back(forward)) {
            error_format(err, ERR_UNAVAILABLE, "the gateway at %s has not been ready for %d s",
                         forward->client.url, GATEWAY_PATIENCE);
            return EXIT_FAILURE;
        }
    }
}

int run_forward(const struct config *config, char *const *words, struct error *err) {
    __attribute__((cleanup(forward_free))) struct forward forward = { 0 };
    auto_buf targets = { 0 };
    for (char *const *word = words + 1; *word; word++) {
        if (ports_add(&forward.ports, *word, err) < 0)
            return EXIT_USAGE;
        buf_join(&targets, " ", forward.ports.items[forward.ports.count - 1].target);
    }
    if (client_open(&forward.client, config, err) < 0 || ports_listen(&forward.ports, err) < 0)
        return EXIT_FAILURE;
    forward.arguments = json_new_object();
    json_set_text(forward.arguments, "app", words[0]);
    json_set_text(forward.arguments, "target", targets.data);
    json_set_text(forward.arguments, "reason", config->reason);
    return keep_forwarding(&forward, err);
}
