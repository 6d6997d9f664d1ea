#include "runner/vm/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/files/descriptor.h"

// Messages have the wire's header, with a channel's number.
enum message { OPEN = 1, DATA, CREDIT, CLOSE, PING, GOODBYE };
enum { PIECE = 64 << 10, WINDOW = 8 * PIECE, CREDITED = WINDOW / 2, MAX_UNREAD = 4 << 20 };

static int port = -1;
static enum relay_end end;
static struct wire_out input;
static struct backlog output;
static struct channel *channels;
static bool was_answered, heard_goodbye, is_broken;

static void send_message(enum message message, uint32_t number, struct wire_view content) {
    wire_put_frame(&output.bytes, number, (enum wire_type)message, content);
}

static void signal_message(enum message message, uint32_t number) {
    send_message(message, number, (struct wire_view){ 0 });
}

void relay_open(int given, enum relay_end given_end) {
    descriptor_close(&port);
    port = given;
    end = given_end;
    input.length = output.bytes.length = output.sent = 0;
    is_broken = false;
    fcntl(port, F_SETFL, O_NONBLOCK);
    fcntl(port, F_SETFD, FD_CLOEXEC);
    if (end == RELAY_GUEST)
        relay_ping();
}

static struct channel *add_channel(uint32_t number) {
    struct channel *channel = malloc(sizeof *channel);
    if (!channel)
        abort();
    *channel = (struct channel){ .next = channels, .number = number };
    return channels = channel;
}

struct channel *relay_channels(void) {
    return channels;
}

struct channel *relay_connect(void) {
    static uint32_t last_number;
    signal_message(OPEN, ++last_number);
    return add_channel(last_number);
}

void relay_disconnect(struct channel *channel) {
    struct channel **at = &channels;
    while (*at != channel)
        at = &(*at)->next;
    *at = channel->next;
    if (end == RELAY_HOST) {
        // The last requests of a gateway may be to kill its jobs.
        if (backlog_size(&channel->outgoing) <= PIECE && channel->sent + PIECE <= WINDOW)
            send_message(DATA, channel->number, backlog_view(&channel->outgoing));
        signal_message(CLOSE, channel->number);
    }
    wire_free(&channel->outgoing.bytes);
    wire_free(&channel->incoming);
    free(channel);
}

// Returns whether the other end may send this.
static bool take_for_channel(struct channel *channel, enum message message,
                             struct wire_view content) {
    if (message == DATA) {
        wire_append(&channel->incoming, content.data, content.length);
        channel->received += content.length;
        return channel->received <= WINDOW;
    }
    if (message == CREDIT && channel->sent >= CREDITED) {
        channel->sent -= CREDITED;
        return true;
    }
    channel->is_closed = message == CLOSE && end == RELAY_GUEST;
    return channel->is_closed;
}

static bool take(const struct wire_frame *frame) {
    enum message message = (enum message)frame->type;
    if (message == PING && end == RELAY_GUEST)
        relay_ping();
    was_answered |= message == PING;
    heard_goodbye |= message == GOODBYE;
    if (message == PING || message == GOODBYE)
        return true;
    if (message == OPEN)
        return end == RELAY_GUEST && add_channel(frame->number);
    for (struct channel *channel = channels; channel; channel = channel->next)
        if (channel->number == frame->number)
            return take_for_channel(channel, message, frame->fields);
    return message == DATA || message == CREDIT; // it crossed our CLOSE
}

static void on_readable(void *unused) {
    ssize_t got = read(port, wire_extend(&input, PIECE), PIECE);
    input.length -= PIECE - (got > 0 ? (size_t)got : 0);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        descriptor_close(&port);
    size_t used = 0;
    struct wire_frame frame;
    for (long size; !is_broken && (size = wire_read_frame(input.data + used, input.length - used,
                                                          PIECE, &frame));) {
        if (size < 0 || !take(&frame))
            relay_break();
        else
            used += (size_t)size;
    }
    wire_drop(&input, used);
}

// One piece at most, so that channels take turns.
static void send_piece(struct channel *channel) {
    if (!channel->is_paused && channel->received >= CREDITED) {
        channel->received -= CREDITED;
        signal_message(CREDIT, channel->number);
    }
    struct wire_view piece = backlog_view(&channel->outgoing);
    piece.length = MIN(MIN(piece.length, (size_t)PIECE), WINDOW - channel->sent);
    if (!piece.length)
        return;
    send_message(DATA, channel->number, piece);
    backlog_drop(&channel->outgoing, piece.length);
    channel->sent += piece.length;
}

static void on_writable(void *unused) {
    backlog_flush(&output, port);
}

void relay_turn(void) {
    bool has_room = backlog_size(&output) < PIECE, has_more = false;
    for (struct channel *channel = channels; channel; channel = channel->next) {
        if (has_room)
            send_piece(channel);
        has_more |= (backlog_size(&channel->outgoing) && channel->sent < WINDOW) ||
                    (!channel->is_paused && channel->received >= CREDITED);
        loop_shrink(&channel->incoming);
        loop_shrink(&channel->outgoing.bytes);
    }
    on_writable(NULL);
    if (backlog_size(&output) > MAX_UNREAD)
        relay_break();
    loop_watch(&port, POLLIN, on_readable, NULL);
    if (backlog_size(&output) || has_more)
        loop_watch(&port, POLLOUT, on_writable, NULL);
}

void relay_ping(void) {
    signal_message(PING, 0);
}

bool relay_was_answered(void) {
    bool result = was_answered;
    was_answered = false;
    return result;
}

void relay_say_goodbye(void) {
    signal_message(GOODBYE, 0);
    fcntl(port, F_SETFL, 0);
    struct wire_view rest = backlog_view(&output);
    descriptor_write(port, rest.data, rest.length);
}

bool relay_heard_goodbye(void) {
    return heard_goodbye;
}

void relay_break(void) {
    is_broken = true;
    descriptor_close(&port);
    loop_wake_at(0);
}

bool relay_is_broken(void) {
    return is_broken;
}
