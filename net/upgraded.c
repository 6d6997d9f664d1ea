#include "net/upgraded.h"

#include <errno.h>
#include <ev.h>
#include <string.h>

#include "base/timer.h"

enum { MAX_ANSWER = 64 * 1024, READ_AT_ONCE = 256 * 1024 };

struct duplex {
    struct op op;
    struct duplex_hooks hooks;
    struct op *connecting, *deadline, *more;
    CURL *easy; // a client has this, and a server the next
    struct duplex_socket adopted;
    ev_io reader, writer;
    struct buf input, output;
    int status;
    size_t refusal_length; // from Content-Length
    bool open, broken, notifying;
};

static struct duplex *duplex_of(struct op *op) {
    return CONTAINER_OF(op, struct duplex, op);
}

static void duplex_free(struct op *op) {
    struct duplex *duplex = duplex_of(op);
    ev_io_stop(EV_DEFAULT, &duplex->reader);
    ev_io_stop(EV_DEFAULT, &duplex->writer);
    op_cancel(&duplex->connecting);
    op_cancel(&duplex->deadline);
    op_cancel(&duplex->more);
    if (duplex->notifying)
        return; // on_readable is still using it, and frees it next
    transfer_close(duplex->easy);
    if (duplex->adopted.release)
        duplex->adopted.release(duplex->adopted.handle);
    buf_free(&duplex->input);
    buf_free(&duplex->output);
    free(duplex);
}

static void end(struct duplex *duplex, const char *why) {
    struct error err;
    error_format(&err, ERR_DISCONNECTED, "%s", why);
    op_end(&duplex->op);
    duplex->hooks.closed(duplex->hooks.owner, duplex->open ? 0 : duplex->status, &duplex->input,
                         &err);
    duplex_free(&duplex->op);
}

static CURLcode as_curl_would(const struct duplex_socket *socket, ssize_t result, size_t *count) {
    *count = result > 0 ? (size_t)result : 0;
    if (result >= 0)
        return CURLE_OK;
    return (socket->tls ? result == GNUTLS_E_AGAIN : errno == EAGAIN) ? CURLE_AGAIN
                                                                      : CURLE_RECV_ERROR;
}

static CURLcode receive(struct duplex *duplex, char *data, size_t length, size_t *got) {
    const struct duplex_socket *socket = &duplex->adopted;
    if (duplex->easy)
        return curl_easy_recv(duplex->easy, data, length, got);
    return as_curl_would(socket,
                         socket->tls ? gnutls_record_recv(socket->tls, data, length)
                                     : recv(socket->fd, data, length, MSG_DONTWAIT),
                         got);
}

static CURLcode transmit(struct duplex *duplex, const char *data, size_t length, size_t *sent) {
    const struct duplex_socket *socket = &duplex->adopted;
    if (duplex->easy)
        return curl_easy_send(duplex->easy, data, length, sent);
    return as_curl_would(socket,
                         socket->tls ? gnutls_record_send(socket->tls, data, length)
                                     : send(socket->fd, data, length, MSG_DONTWAIT | MSG_NOSIGNAL),
                         sent);
}

// Returns how much is dealt with. After a failure we read what is left, and so meet the end.
static size_t send_some(struct duplex *duplex, const char *data, size_t length) {
    size_t done = 0;
    while (done < length) {
        size_t sent = 0;
        CURLcode result = transmit(duplex, data + done, length - done, &sent);
        if (result == CURLE_AGAIN)
            return done;
        if (result != CURLE_OK) {
            duplex->broken = true;
            duplex_pause(&duplex->op, false);
            return length;
        }
        done += sent;
    }
    return done;
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events) {
    struct duplex *duplex = CONTAINER_OF(watcher, struct duplex, writer);
    buf_consume(&duplex->output, send_some(duplex, duplex->output.data, duplex->output.length));
    if (duplex->output.length)
        return;
    ev_io_stop(loop, watcher);
    if (duplex->open && duplex->hooks.drained)
        duplex->hooks.drained(duplex->hooks.owner);
}

void duplex_send(struct op *op, const void *data, size_t length) {
    struct duplex *duplex = duplex_of(op);
    size_t sent = duplex->output.length ? 0 : send_some(duplex, data, length);
    if (sent < length) {
        buf_add(&duplex->output, (const char *)data + sent, length - sent);
        ev_io_start(EV_DEFAULT, &duplex->writer);
    }
}

size_t duplex_backlog(struct op *op) {
    return duplex_of(op)->output.length;
}

// TLS may hold decrypted bytes while the socket looks idle.
static void read_more(void *owner) {
    struct duplex *duplex = owner;
    if (ev_is_active(&duplex->reader))
        ev_feed_event(EV_DEFAULT, &duplex->reader, EV_READ);
}

void duplex_pause(struct op *op, bool paused) {
    struct duplex *duplex = duplex_of(op);
    if (paused && !duplex->broken) {
        ev_io_stop(EV_DEFAULT, &duplex->reader);
    } else if (!ev_is_active(&duplex->reader)) {
        ev_io_start(EV_DEFAULT, &duplex->reader);
        timer_start(&duplex->more, 0, read_more, duplex);
    }
}

// Reads the status and the length of a refusal, and leaves what follows the head in the input.
static void read_head(struct duplex *duplex) {
    const char *head = buf_text(&duplex->input);
    const char *blank = strstr(head, "\r\n\r\n");
    if (!blank)
        return;
    static const char length_header[] = "\r\nContent-Length:";
    const char *length = strcasestr(head, length_header);
    if (length && length < blank)
        duplex->refusal_length = strtoul(length + strlen(length_header), NULL, 10);
    long status = strtol(head + strcspn(head, " "), NULL, 10);
    duplex->status = status >= 100 && status <= 599 ? (int)status : 502;
    buf_consume(&duplex->input, (size_t)(blank - head) + 4);
}

// Returns why the connection cannot go on, or NULL.
static const char *deliver(struct duplex *duplex) {
    if (!duplex->status)
        read_head(duplex);
    if (duplex->status != 101) {
        bool refused = duplex->status && duplex->input.length >= duplex->refusal_length;
        return refused || duplex->input.length > MAX_ANSWER ? "the upgrade was refused" : NULL;
    }
    if (!duplex->open) {
        duplex->open = true;
        op_cancel(&duplex->deadline);
        if (duplex->hooks.opened)
            duplex->hooks.opened(duplex->hooks.owner);
    }
    if (duplex->op.slot && duplex->input.length)
        duplex->hooks.received(duplex->hooks.owner, &duplex->input);
    return NULL;
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events) {
    struct duplex *duplex = CONTAINER_OF(watcher, struct duplex, reader);
    static char piece[READ_AT_ONCE];
    size_t total = 0, got = 1;
    CURLcode result = CURLE_OK;
    while (result == CURLE_OK && got && total < sizeof piece) {
        result = receive(duplex, piece + total, sizeof piece - total, &got);
        total += result == CURLE_OK ? got : 0;
    }
    bool ended = result == CURLE_OK ? !got : result != CURLE_AGAIN;
    if (total == sizeof piece)
        timer_start(&duplex->more, 0, read_more, duplex);
    buf_add(&duplex->input, piece, total);

    duplex->notifying = true;
    const char *why = deliver(duplex);
    duplex->notifying = false;
    if (!duplex->op.slot)
        duplex_free(&duplex->op);
    else if (why || ended)
        end(duplex, why ? why : "the connection was closed");
}

static void watch(struct duplex *duplex, int fd) {
    ev_io_init(&duplex->reader, on_readable, fd, EV_READ);
    ev_io_init(&duplex->writer, on_writable, fd, EV_WRITE);
    duplex_pause(&duplex->op, false);
}

static void on_connected(void *owner, const struct transfer_reply *reply, const struct error *err) {
    struct duplex *duplex = owner;
    if (err) {
        end(duplex, err->text);
        return;
    }
    curl_socket_t fd = CURL_SOCKET_BAD;
    duplex->easy = reply->easy;
    curl_easy_getinfo(duplex->easy, CURLINFO_ACTIVESOCKET, &fd);
    if (fd == CURL_SOCKET_BAD) {
        end(duplex, "the connection was closed");
        return;
    }
    watch(duplex, fd);
    ev_io_start(EV_DEFAULT, &duplex->writer);
}

static void on_deadline(void *owner) {
    end(owner, "no answer in time");
}

static void write_head(struct buf *out, const struct duplex_request *request) {
    const char *authority = strstr(request->endpoint->url, "://") + 3;
    int length = (int)strcspn(authority, "/");
    buf_format(out, "%s %s%s HTTP/1.1\r\nHost: %.*s\r\nConnection: Upgrade\r\n", request->method,
               authority + length, request->path, length, authority);
    for (const char *const *header = request->headers; *header; header++)
        buf_format(out, "%s\r\n", *header);
    if (request->body)
        buf_format(out, "Content-Length: %zu\r\n", strlen(request->body));
    buf_format(out, "\r\n%s", request->body ? request->body : "");
}

static struct duplex *duplex_new(struct op **slot, const struct duplex_hooks *hooks) {
    struct duplex *duplex = xalloc(sizeof *duplex);
    op_begin(&duplex->op, slot, duplex_free);
    duplex->hooks = *hooks;
    return duplex;
}

void duplex_adopt(struct op **slot, const struct duplex_socket *socket,
                  const struct duplex_hooks *hooks) {
    struct duplex *duplex = duplex_new(slot, hooks);
    duplex->adopted = *socket;
    duplex->status = 101;
    watch(duplex, socket->fd);
}

void duplex_start(struct op **slot, const struct duplex_request *request,
                  const struct duplex_hooks *hooks) {
    struct duplex *duplex = duplex_new(slot, hooks);
    write_head(&duplex->output, request);
    timer_start(&duplex->deadline, request->timeout, on_deadline, duplex);
    transfer_start(&duplex->connecting, &(struct transfer_request){
                                            .endpoint = request->endpoint,
                                            .path = "/",
                                            .connect_only = true,
                                            .done = on_connected,
                                            .owner = duplex,
                                        });
}
