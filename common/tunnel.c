#include "common/tunnel.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

// Messages have the wire's header, with a connection's number.
enum message { OPEN = 1, DATA, CREDIT, END, CLOSE, RESET };
enum { PIECE = 64 << 10, WINDOW = 4 * PIECE, CREDITED = PIECE };
// Sockets are not read past the first backlog. Only an end that never reads can cause the second.
enum { FULL = 4 * PIECE, MAX_UNREAD = 4 << 20 };

static void send_message(struct tunnel *tunnel, const struct connection *connection,
                         enum message message, const char *data, size_t length) {
    wire_put_frame(&tunnel->output, (uint32_t)(connection - tunnel->connections),
                   (enum wire_type)message, (struct wire_view){ data, length });
}

static void set_resets(int socket, bool resets) {
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){ resets, 0 }, sizeof(struct linger));
}

void tunnel_reset(int socket) {
    set_resets(socket, true);
    close(socket);
}

void tunnel_connect(struct connection *connection, int socket) {
    set_resets(socket, true); // also if we are killed
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    connection->socket = socket;
    connection->state = CONNECTION_OPEN;
}

static size_t find_free(const struct tunnel *tunnel) {
    size_t number = 0;
    while (number < TUNNEL_MAX_CONNECTIONS && tunnel->connections[number].state)
        number++;
    return number;
}

bool tunnel_has_room(const struct tunnel *tunnel) {
    return find_free(tunnel) < TUNNEL_MAX_CONNECTIONS;
}

void tunnel_open(struct tunnel *tunnel, int socket, size_t target) {
    struct connection *connection = &tunnel->connections[find_free(tunnel)];
    *connection = (struct connection){ .target = target };
    tunnel_connect(connection, socket);
    send_message(tunnel, connection, OPEN, &(char){ (char)target }, 1);
}

// A number is free again once each end has both said and heard that it is done with it.
static void finish(struct tunnel *tunnel, struct connection *connection, enum message message,
                   const char *reason) {
    if (connection->state == CONNECTION_OPEN) {
        set_resets(connection->socket, message == RESET);
        close(connection->socket);
    }
    wire_free(&connection->incoming);
    send_message(tunnel, connection, message, reason, strlen(reason));
    connection->state = connection->heard_close ? CONNECTION_FREE : CONNECTION_CLOSED;
}

void tunnel_refuse(struct tunnel *tunnel, struct connection *connection, const char *reason) {
    finish(tunnel, connection, RESET, reason);
}

static bool take_open(struct tunnel *tunnel, struct connection *connection,
                      struct wire_view content) {
    if (tunnel->refused || connection->state || content.length != 1 ||
        (unsigned char)*content.data >= tunnel->target_count)
        return false;
    *connection = (struct connection){ CONNECTION_ASKED, .target = (unsigned char)*content.data };
    return true;
}

static bool take_data(struct connection *connection, struct wire_view content) {
    if (connection->heard_end ||
        connection->incoming.length + connection->delivered + content.length > WINDOW)
        return false;
    if (connection->state != CONNECTION_CLOSED)
        wire_append(&connection->incoming, content.data, content.length);
    return true;
}

static void take_close(struct tunnel *tunnel, struct connection *connection, bool is_reset,
                       struct wire_view reason) {
    connection->heard_close = true;
    connection->must_reset = is_reset || !connection->heard_end || !connection->sent_end;
    if (reason.length && tunnel->refused)
        tunnel->refused(tunnel->owner, connection->target, reason);
    if (connection->state == CONNECTION_CLOSED)
        connection->state = CONNECTION_FREE;
}

// Returns whether the other end may send this.
static bool take(struct tunnel *tunnel, const struct wire_frame *frame) {
    if (frame->number >= TUNNEL_MAX_CONNECTIONS)
        return false;
    struct connection *connection = &tunnel->connections[frame->number];
    enum message message = (enum message)frame->type;
    if (message == OPEN)
        return take_open(tunnel, connection, frame->fields);
    if (!connection->state || connection->heard_close)
        return false;
    if (message == DATA)
        return take_data(connection, frame->fields);
    if (message == CREDIT && connection->sent >= CREDITED)
        connection->sent -= CREDITED;
    else if (message == END)
        connection->heard_end = true;
    else if (message == CLOSE || message == RESET)
        take_close(tunnel, connection, message == RESET, frame->fields);
    else
        return false;
    return true;
}

static bool read_stream(struct tunnel *tunnel) {
    struct wire_out *input = &tunnel->input;
    wire_reserve(input, FULL);
    ssize_t got = read(tunnel->in, input->data + input->length, FULL);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    input->length += (size_t)got;
    size_t used = 0;
    struct wire_frame frame;
    for (long size;
         (size = wire_read_frame(input->data + used, input->length - used, PIECE, &frame));
         used += (size_t)size)
        if ((tunnel->is_broken = size < 0 || !take(tunnel, &frame)))
            return false;
    wire_drop(input, used);
    return true;
}

static bool write_stream(struct tunnel *tunnel) {
    struct wire_out *output = &tunnel->output;
    ssize_t wrote = output->length ? write(tunnel->out, output->data, output->length) : 0;
    wire_drop(output, wrote > 0 ? (size_t)wrote : 0);
    tunnel->is_broken = output->length > MAX_UNREAD;
    return (wrote >= 0 || errno == EAGAIN) && !tunnel->is_broken;
}

static bool may_read(const struct tunnel *tunnel, const struct connection *connection) {
    return connection->state == CONNECTION_OPEN && !connection->sent_end &&
           !connection->heard_close && connection->sent < WINDOW && tunnel->output.length < FULL;
}

static void read_socket(struct tunnel *tunnel, struct connection *connection) {
    static char piece[PIECE];
    ssize_t got = recv(connection->socket, piece, MIN(sizeof piece, WINDOW - connection->sent), 0);
    if (got > 0) {
        connection->sent += (size_t)got;
        send_message(tunnel, connection, DATA, piece, (size_t)got);
    } else if (got == 0 && !connection->cannot_write) {
        connection->sent_end = true;
        send_message(tunnel, connection, END, NULL, 0);
    } else if (got == 0 || errno != EAGAIN) {
        finish(tunnel, connection, RESET, "");
    }
}

// A peer that will take no more may have said why, so the socket is still read to its end.
static void write_socket(struct tunnel *tunnel, struct connection *connection) {
    struct wire_out *incoming = &connection->incoming;
    ssize_t wrote = send(connection->socket, incoming->data, incoming->length, MSG_NOSIGNAL);
    connection->cannot_write |= wrote < 0 && errno != EAGAIN;
    size_t done = connection->cannot_write ? incoming->length : wrote > 0 ? (size_t)wrote : 0;
    wire_drop(incoming, done);
    for (connection->delivered += done; connection->delivered >= CREDITED;
         connection->delivered -= CREDITED)
        send_message(tunnel, connection, CREDIT, NULL, 0);
}

static bool must_deliver(const struct connection *connection) {
    return connection->state == CONNECTION_OPEN &&
           (connection->incoming.length || connection->must_reset ||
            connection->heard_end != connection->passed_end);
}

// An end is passed on behind the data. A reset does not wait for that, since the peer may be stuck
// in a write of its own.
static void deliver(struct tunnel *tunnel, struct connection *connection) {
    if (connection->incoming.length)
        write_socket(tunnel, connection);
    bool has_said_all = connection->sent_end || connection->sent == WINDOW;
    bool has_ended = connection->heard_end && !connection->incoming.length;
    if (connection->must_reset || (connection->cannot_write && has_said_all)) {
        finish(tunnel, connection, RESET, "");
    } else if (has_ended && connection->sent_end) {
        finish(tunnel, connection, CLOSE, "");
    } else if (has_ended && !connection->passed_end) {
        shutdown(connection->socket, SHUT_WR);
        connection->passed_end = true;
    }
}

static struct pollfd poll_for(int fd, bool reads, bool writes) {
    return (struct pollfd){ reads || writes ? fd : -1,
                            (short)((reads ? POLLIN : 0) | (writes ? POLLOUT : 0)) };
}

bool tunnel_turn(struct tunnel *tunnel, struct pollfd *own, size_t own_count) {
    struct pollfd polled[2 + 2 * TUNNEL_MAX_CONNECTIONS] = {
        poll_for(tunnel->in, true, false), poll_for(tunnel->out, false, tunnel->output.length)
    };
    struct pollfd *sockets = polled + 2;
    for (size_t i = 0; i < TUNNEL_MAX_CONNECTIONS; i++) {
        const struct connection *connection = &tunnel->connections[i];
        sockets[i] =
            poll_for(connection->socket, may_read(tunnel, connection), must_deliver(connection));
    }
    memcpy(sockets + TUNNEL_MAX_CONNECTIONS, own, own_count * sizeof *own);
    if (poll(polled, 2 + TUNNEL_MAX_CONNECTIONS + own_count, -1) < 0 && errno != EINTR)
        return false;
    memcpy(own, sockets + TUNNEL_MAX_CONNECTIONS, own_count * sizeof *own);
    if (polled[0].revents && !read_stream(tunnel))
        return false;
    for (size_t turn = 0, first = tunnel->first; turn < TUNNEL_MAX_CONNECTIONS; turn++) {
        size_t i = (first + turn) % TUNNEL_MAX_CONNECTIONS;
        struct connection *connection = &tunnel->connections[i];
        if (sockets[i].revents & ~POLLOUT && may_read(tunnel, connection)) {
            read_socket(tunnel, connection);
            tunnel->first = i + 1;
        }
        if (connection->state == CONNECTION_OPEN)
            deliver(tunnel, connection);
    }
    return write_stream(tunnel);
}

void tunnel_free(struct tunnel *tunnel) {
    for (size_t i = 0; i < TUNNEL_MAX_CONNECTIONS; i++) {
        if (tunnel->connections[i].state == CONNECTION_OPEN)
            close(tunnel->connections[i].socket);
        wire_free(&tunnel->connections[i].incoming);
    }
    wire_free(&tunnel->input);
    wire_free(&tunnel->output);
}
