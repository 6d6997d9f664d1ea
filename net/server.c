#include "net/server.h"

#include <errno.h>
#include <ev.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/list.h"
#include "base/text.h"
#include "base/timer.h"
#include "base/units.h"
#include "common/files/descriptor.h"
#include "net/request_internal.h"
#include "net/url.h"

// Connections that were refused while their client was still sending. Private to net/.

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

// Reads and drops what a refused client is still sending. Closing at once would reset the
// connection, and the client would lose our answer.
static void linger_start(struct list *lingering, int fd) {
    int copy = lingering->count < MAX_LINGERING ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return;
    struct lingerer *linger = xalloc(sizeof *linger);
    list_append(lingering, &linger->node);
    ev_io_init(&linger->reader, on_readable, copy, EV_READ);
    ev_io_start(EV_DEFAULT, &linger->reader);
    timer_start(&linger->deadline, LINGER_SECONDS, linger_free, linger);
}

static void linger_stop_all(struct list *lingering) {
    list_each (struct lingerer, linger, lingering)
        linger_free(linger);
}

// Connections past a share are still accepted, so that they can be told why, or take an idle one's
// place.
enum { MAX_CONNECTIONS = BUDGET_SHARES * HTTP_CONNECTIONS_PER_KEY + 256, MAX_PEM = 1 << 20 };

struct http_server {
    struct http_options options;
    struct connections all;
    ev_io work; // the library's epoll set
    struct list lingering;
    char *url;
    bool is_loopback;
};

static void on_work(struct ev_loop *loop, ev_io *watcher, int events) {
    connections_run(&CONTAINER_OF(watcher, struct http_server, work)->all);
}

// The library does not notice that a suspended connection has closed.
static void on_hang_up(struct ev_loop *loop, ev_io *watcher, int events) {
    struct epoll_event event;
    while (epoll_wait(watcher->fd, &event, 1, 0) == 1)
        request_abandon(event.data.ptr);
}

static void on_connection(void *owner, struct MHD_Connection *library, void **state,
                          enum MHD_ConnectionNotificationCode what) {
    struct http_server *server = owner;
    struct connection *connection = *state;
    if (what == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = connection = xalloc(sizeof *connection);
        connection->fd =
            MHD_get_connection_info(library, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        connection_allow(connection, HTTP_HEAD_SECONDS);
        connection->all = &server->all;
        connection_assign(connection, "");
    } else if (connection) {
        if (connection->has_unread_body)
            linger_start(&server->lingering, connection->fd);
        connection_allow(connection, 0);
        claim_release(&connection->place);
        list_remove(&connection->node);
        free(connection);
    }
}

static void *on_request_line(void *unused, const char *uri, struct MHD_Connection *library) {
    connection_allow(
        MHD_get_connection_info(library, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context,
        HTTP_HEAD_SECONDS);
    return NULL;
}

// Decoded, /a%00b would be taken for /a. No route of ours needs an escape.
static size_t leave_escaped(void *unused, struct MHD_Connection *library, char *text) {
    return strlen(text);
}

static struct addrinfo *resolve(const char *listen, struct error *err) {
    auto_url url = { 0 };
    struct addrinfo *found = NULL;
    if (!url_parse_listener(listen, &url) ||
        getaddrinfo(text_is_any_case(url.host, "localhost") ? "127.0.0.1" : url.host,
                    units_format_count(url.port).text,
                    &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found) != 0)
        error_format(err, ERR_INVALID,
                     "cannot listen on '%.80s'; write the address like 127.0.0.1:7420", listen);
    return found;
}

static void note_address(struct http_server *server, int fd) {
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(fd, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    auto_free char *authority = url_join_host(host, (int)strtol(port, NULL, 10));
    server->is_loopback = text_starts(host, "127.") || text_is(host, "::1");
    server->url = xformat("%s://%s", server->options.tls_cert ? "https" : "http", authority);
}

// Connections inherit this. A client that vanishes says nothing, and its call would go on.
static void notice_lost_clients(int listener) {
    enum { PROBE_EVERY = 10, MILLISECONDS = (HTTP_IDLE_SECONDS - PROBE_EVERY) * 1000 };
    setsockopt(listener, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ 3 * PROBE_EVERY }, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_KEEPINTVL, &(int){ PROBE_EVERY }, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){ MILLISECONDS }, sizeof(int));
}

static int open_listener(struct http_server *server, struct error *err) {
    struct addrinfo *address = resolve(server->options.listen, err);
    if (!address)
        return -1;
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0) {
        error_format(err, ERR_UNAVAILABLE,
                     "cannot listen on %s: %s; choose another address or port",
                     server->options.listen, strerror(errno));
        descriptor_close(&fd);
        fd = -1;
    } else {
        notice_lost_clients(fd);
        note_address(server, fd);
    }
    freeaddrinfo(address);
    return fd;
}

static int start_daemon(struct http_server *server, struct error *err) {
    const struct http_options *options = &server->options;
    auto_buf cert = { 0 };
    auto_buf key = { 0 };
    if (!options->tls_cert != !options->tls_key)
        return error_set(err, ERR_INVALID, "TLS needs both --tls-cert and --tls-key");
    if (options->tls_cert && (file_read(options->tls_cert, MAX_PEM, &cert, err) < 0 ||
                              file_read(options->tls_key, MAX_PEM, &key, err) < 0))
        return -1;
    int fd = open_listener(server, err);
    if (fd < 0)
        return -1;
    struct MHD_OptionItem tls[] = {
        { options->tls_cert ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, cert.data },
        { MHD_OPTION_HTTPS_MEM_KEY, 0, key.data },
        { MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
        { MHD_OPTION_END, 0, NULL },
    };
    // clang-format off
    server->all.daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (options->tls_cert ? MHD_USE_TLS : 0),
        0, NULL, NULL, request_advance, &server->all,
        MHD_OPTION_LISTEN_SOCKET, fd,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)HTTP_IDLE_SECONDS,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_NOTIFY_COMPLETED, request_complete, &server->all,
        MHD_OPTION_URI_LOG_CALLBACK, on_request_line, NULL,
        MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
        MHD_OPTION_ARRAY, tls,
        MHD_OPTION_END);
    // clang-format on
    if (!server->all.daemon)
        return error_set(err, ERR_INVALID, "the server cannot start%s",
                         options->tls_cert
                             ? "; --tls-cert and --tls-key must be a matching pair in PEM form"
                             : "");
    return 0;
}

struct http_server *http_server_start(const struct http_options *options, struct error *err) {
    struct http_server *server = xalloc(sizeof *server);
    *server = (struct http_server){ .options = *options,
                                    .all = { .handle = options->handle,
                                             .owner = options->owner,
                                             .places = { HTTP_CONNECTIONS_PER_KEY },
                                             .bodies = { HTTP_BODY_BYTES_PER_KEY },
                                             .answers = { HTTP_ANSWER_BYTES_PER_KEY } } };
    if (start_daemon(server, err) < 0) {
        free(server->url);
        free(server);
        return NULL;
    }
    ev_io_init(&server->work, on_work,
               MHD_get_daemon_info(server->all.daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
               EV_READ);
    ev_io_init(&server->all.hang_ups, on_hang_up, epoll_create1(EPOLL_CLOEXEC), EV_READ);
    ev_io_start(EV_DEFAULT, &server->work);
    ev_io_start(EV_DEFAULT, &server->all.hang_ups);
    connections_wake(&server->all);
    return server;
}

void http_server_stop(struct http_server *server) {
    if (!server)
        return;
    descriptor_close(&(int){ MHD_quiesce_daemon(server->all.daemon) });
    // An answer takes a few runs to be queued and sent.
    for (int i = 0; i < 4; i++)
        connections_run(&server->all);
    // The library aborts the process if it is stopped with a connection suspended.
    list_each (struct http_request, request, &server->all.requests)
        request_abandon(request);
    connections_run(&server->all);
    ev_io_stop(EV_DEFAULT, &server->work);
    ev_io_stop(EV_DEFAULT, &server->all.hang_ups);
    MHD_stop_daemon(server->all.daemon);
    op_cancel(&server->all.next_run);
    close(server->all.hang_ups.fd);
    linger_stop_all(&server->lingering);
    free(server->url);
    free(server);
}

const char *http_server_url(const struct http_server *server) {
    return server->url;
}

bool http_server_is_loopback(const struct http_server *server) {
    return server->is_loopback;
}

void http_server_drop_key(struct http_server *server, const char *key) {
    list_each (struct connection, connection, &server->all.open) {
        const struct http_request *request = connection->request;
        if (text_is(connection->key, key) &&
            (!request || request->body_done || request->answer_claim.amount))
            connection_close(connection);
    }
}
