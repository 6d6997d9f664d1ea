#include "net/upgraded.h"

#include <errno.h>
#include <ev.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/timer.h"
#include "net/url.h"

enum { MAX_ANSWER = 64 * 1024, FIRST_READ = 4096, READ_AT_ONCE = 256 * 1024 };

struct upgraded {
    struct op op;
    struct upgraded_hooks hooks;
    struct op *connecting, *deadline, *more;
    CURL *easy; // a client has this, and a server the next
    struct upgraded_socket adopted;
    ev_io reader, writer;
    struct buf input, output;
    int status;
    size_t refusal_length; // from Content-Length
    bool open, broken;
};

static void upgraded_free(struct op *op) {
    struct upgraded *upgraded = CONTAINER_OF(op, struct upgraded, op);
    ev_io_stop(EV_DEFAULT, &upgraded->reader);
    ev_io_stop(EV_DEFAULT, &upgraded->writer);
    op_cancel(&upgraded->connecting);
    op_cancel(&upgraded->deadline);
    op_cancel(&upgraded->more);

    transfer_close(upgraded->easy);
    if (upgraded->adopted.release)
        upgraded->adopted.release(upgraded->adopted.handle);
    buf_free(&upgraded->input);
    buf_free(&upgraded->output);
    free(upgraded);
}

static struct upgraded *upgraded_of(struct op *op) {
    return OP_AS(struct upgraded, op, upgraded_free);
}

static void upgraded_fail(struct upgraded *upgraded, const struct error *err) {
    op_end(&upgraded->op);
    upgraded->hooks.closed(upgraded->hooks.owner, upgraded->open ? 0 : upgraded->status,
                           &upgraded->input, err);
    op_free(&upgraded->op);
}

static void upgraded_end(struct upgraded *upgraded, const char *why) {
    struct error err;
    error_format(&err, ERR_DISCONNECTED, "%s", why);
    upgraded_fail(upgraded, &err);
}

static CURLcode as_curl_would(const struct upgraded_socket *socket, ssize_t result, size_t *count) {
    *count = result > 0 ? (size_t)result : 0;
    if (result >= 0)
        return CURLE_OK;
    return (socket->tls ? result == GNUTLS_E_AGAIN : errno == EAGAIN) ? CURLE_AGAIN
                                                                      : CURLE_RECV_ERROR;
}

static CURLcode receive(struct upgraded *upgraded, char *data, size_t length, size_t *got) {
    const struct upgraded_socket *socket = &upgraded->adopted;
    if (upgraded->easy)
        return curl_easy_recv(upgraded->easy, data, length, got);
    return as_curl_would(socket,
                         socket->tls ? gnutls_record_recv(socket->tls, data, length)
                                     : recv(socket->fd, data, length, MSG_DONTWAIT),
                         got);
}

static CURLcode transmit(struct upgraded *upgraded, const char *data, size_t length, size_t *sent) {
    const struct upgraded_socket *socket = &upgraded->adopted;
    if (upgraded->easy)
        return curl_easy_send(upgraded->easy, data, length, sent);
    return as_curl_would(socket,
                         socket->tls ? gnutls_record_send(socket->tls, data, length)
                                     : send(socket->fd, data, length, MSG_DONTWAIT | MSG_NOSIGNAL),
                         sent);
}

// Returns how much is dealt with. After a failure we read what is left, and so meet the end.
static size_t send_some(struct upgraded *upgraded, const char *data, size_t length) {
    size_t done = 0;
    while (done < length) {
        size_t sent = 0;
        CURLcode result = transmit(upgraded, data + done, length - done, &sent);
        if (result == CURLE_AGAIN)
            return done;
        if (result != CURLE_OK) {
            upgraded->broken = true;
            upgraded_pause(&upgraded->op, false);
            return length;
        }
        done += sent;
    }
    return done;
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events) {
    struct upgraded *upgraded = CONTAINER_OF(watcher, struct upgraded, writer);
    buf_consume(&upgraded->output,
                send_some(upgraded, upgraded->output.data, upgraded->output.length));
    if (upgraded->output.length)
        return;
    ev_io_stop(loop, watcher);
    if (upgraded->open && upgraded->hooks.drained)
        upgraded->hooks.drained(upgraded->hooks.owner);
}

void upgraded_send(struct op *op, const void *data, size_t length) {
    struct upgraded *upgraded = upgraded_of(op);
    size_t sent = upgraded->output.length ? 0 : send_some(upgraded, data, length);
    if (sent < length) {
        buf_add(&upgraded->output, (const char *)data + sent, length - sent);
        ev_io_start(EV_DEFAULT, &upgraded->writer);
    }
}

size_t upgraded_backlog(struct op *op) {
    return upgraded_of(op)->output.length;
}

bool upgraded_is_unacknowledged(struct op *op, double seconds) {
    struct tcp_info tcp;
    // Probes of a closed window come ever more rarely, so one that is open may just have left.
    return getsockopt(upgraded_of(op)->reader.fd, IPPROTO_TCP, TCP_INFO, &tcp,
                      &(socklen_t){ sizeof tcp }) == 0 &&
           tcp.tcpi_last_ack_recv >= seconds * 1000 &&
           (tcp.tcpi_retransmits > 1 || tcp.tcpi_probes > 1);
}

// TLS may hold decrypted bytes while the socket looks idle.
static void read_more(void *owner) {
    struct upgraded *upgraded = owner;
    if (ev_is_active(&upgraded->reader))
        ev_feed_event(EV_DEFAULT, &upgraded->reader, EV_READ);
}

void upgraded_pause(struct op *op, bool paused) {
    struct upgraded *upgraded = upgraded_of(op);
    if (paused && !upgraded->broken) {
        ev_io_stop(EV_DEFAULT, &upgraded->reader);
    } else if (!ev_is_active(&upgraded->reader)) {
        ev_io_start(EV_DEFAULT, &upgraded->reader);
        timer_start(&upgraded->more, 0, read_more, upgraded);
    }
}

// Reads the status and the length of a refusal, and leaves what follows the head in the input.
static void read_head(struct upgraded *upgraded) {
    const char *head = buf_text(&upgraded->input);
    const char *blank = strstr(head, "\r\n\r\n");
    if (!blank)
        return;
    static const char length_header[] = "\r\nContent-Length:";
    const char *length = strcasestr(head, length_header);
    if (length && length < blank)
        upgraded->refusal_length = strtoul(length + strlen(length_header), NULL, 10);
    long status = strtol(head + strcspn(head, " "), NULL, 10);
    upgraded->status = status >= 100 && status <= 599 ? (int)status : 502;
    buf_consume(&upgraded->input, (size_t)(blank - head) + 4);
}

// Returns why the connection cannot go on, or NULL.
static const char *deliver(struct upgraded *upgraded) {
    if (!upgraded->status)
        read_head(upgraded);
    if (upgraded->status != 101) {
        bool refused = upgraded->status && upgraded->input.length >= upgraded->refusal_length;
        return refused || upgraded->input.length > MAX_ANSWER ? "the upgrade was refused" : NULL;
    }
    if (!upgraded->open) {
        upgraded->open = true;
        op_cancel(&upgraded->deadline);
        if (upgraded->hooks.opened)
            upgraded->hooks.opened(upgraded->hooks.owner);
    }
    if (upgraded->op.slot && upgraded->input.length)
        upgraded->hooks.received(upgraded->hooks.owner, &upgraded->input);
    return NULL;
}

// Adds at most this much to the input. Returns CURLE_OK if there may be more.
static CURLcode fill(struct upgraded *upgraded, size_t room) {
    char *end = buf_extend(&upgraded->input, room);
    CURLcode result = CURLE_OK;
    for (size_t got; room && result == CURLE_OK;) {
        result = receive(upgraded, end, room, &got);
        if (result == CURLE_OK && !got)
            result = CURLE_GOT_NOTHING;
        if (result == CURLE_OK) {
            end += got;
            room -= got;
        }
    }
    buf_truncate(&upgraded->input, upgraded->input.length - room);
    return result;
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events) {
    struct upgraded *upgraded = CONTAINER_OF(watcher, struct upgraded, reader);
    // Only a connection that is busy gets a large buffer.
    CURLcode result = upgraded->input.length >= FIRST_READ ? CURLE_OK : fill(upgraded, FIRST_READ);
    if (result == CURLE_OK)
        result = fill(upgraded, READ_AT_ONCE);
    if (result == CURLE_OK)
        timer_start(&upgraded->more, 0, read_more, upgraded);
    op_hold(&upgraded->op);
    const char *why = deliver(upgraded);
    if (op_release(&upgraded->op) && (why || (result != CURLE_OK && result != CURLE_AGAIN)))
        upgraded_end(upgraded, why ? why : "the connection was closed");
}

static void watch(struct upgraded *upgraded, int fd) {
    ev_io_init(&upgraded->reader, on_readable, fd, EV_READ);
    ev_io_init(&upgraded->writer, on_writable, fd, EV_WRITE);
    upgraded_pause(&upgraded->op, false);
}

// TCP sizes its own buffer. A Unix socket's holds less than one piece of a stream.
static void widen_if_local(int fd) {
    int domain = 0;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){ sizeof domain });
    if (domain == AF_UNIX)
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ 2 * READ_AT_ONCE }, sizeof(int));
}

static void on_connected(void *owner, const struct transfer_reply *reply, const struct error *err) {
    struct upgraded *upgraded = owner;
    if (err) {
        upgraded_fail(upgraded, err);
        return;
    }
    curl_socket_t fd = CURL_SOCKET_BAD;
    upgraded->easy = reply->easy;
    curl_easy_getinfo(upgraded->easy, CURLINFO_ACTIVESOCKET, &fd);
    if (fd == CURL_SOCKET_BAD) {
        upgraded_end(upgraded, "the connection was closed");
        return;
    }
    widen_if_local(fd);
    watch(upgraded, fd);
    ev_io_start(EV_DEFAULT, &upgraded->writer);
}

static void on_deadline(void *owner) {
    upgraded_end(owner, "no answer in time");
}

static void write_head(struct buf *out, const struct upgraded_request *request) {
    auto_url url = { 0 };
    url_parse(request->endpoint->url, NULL, &url);
    auto_free char *authority = url_authority(&url);
    buf_format(out, "%s %s%s HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\n", request->method,
               url.path, request->path, authority);
    for (const char *const *header = request->headers; *header; header++)
        buf_format(out, "%s\r\n", *header);
    if (request->body)
        buf_format(out, "Content-Length: %zu\r\n", strlen(request->body));
    buf_format(out, "\r\n%s", request->body ? request->body : "");
}

static struct upgraded *upgraded_new(struct op **slot, const struct upgraded_hooks *hooks) {
    struct upgraded *upgraded = xalloc(sizeof *upgraded);
    op_begin(&upgraded->op, slot, upgraded_free);
    upgraded->hooks = *hooks;
    return upgraded;
}

void upgraded_adopt(struct op **slot, const struct upgraded_socket *socket,
                    const struct upgraded_hooks *hooks) {
    struct upgraded *upgraded = upgraded_new(slot, hooks);
    upgraded->adopted = *socket;
    upgraded->status = 101;
    watch(upgraded, socket->fd);
}

void upgraded_start(struct op **slot, const struct upgraded_request *request,
                    const struct upgraded_hooks *hooks) {
    struct upgraded *upgraded = upgraded_new(slot, hooks);
    write_head(&upgraded->output, request);
    timer_start(&upgraded->deadline, request->timeout, on_deadline, upgraded);
    transfer_start(&upgraded->connecting, &(struct transfer_request){
                                              .endpoint = request->endpoint,
                                              .path = "/",
                                              .connect_only = true,
                                              .done = on_connected,
                                              .owner = upgraded,
                                          });
}
