#include "net/websocket.h"

#include <string.h>

#include "base/crypto.h"
#include "base/text.h"
#include "base/timer.h"
#include "net/request_internal.h"
#include "net/upgraded.h"

// Pings keep proxies from cutting a quiet terminal. While we do not read, they are also the only
// way to learn that the other side has gone.
static const double PING_EVERY = 10, PING_EVERY_WHEN_PAUSED = 0.5, LONGEST_SILENCE = 60;
enum { MAX_BACKLOG = 2 * WEBSOCKET_MAX_MESSAGE };

// Past the first message, the limit on streams bounds what is this small.
enum { USUAL_MESSAGE = 257 * 1024 };

#define OVER_SHARE \
    "this key has its share of large messages under way; send at most 256 KiB at a time"

struct websocket {
    struct op op;
    struct websocket_hooks hooks;
    struct op *connection, *ping;
    struct frame_reader reader;
    struct http_request *upgrading; // until the library hands the socket over
    struct http_request *request;   // a server's
    struct claim arriving, kept;
    double silence;
    struct buf greeting; // a server's answer to the upgrade
    bool paused, has_had_message, is_closing;
};

static void websocket_free(struct op *op) {
    struct websocket *websocket = CONTAINER_OF(op, struct websocket, op);
    op_cancel(&websocket->connection);
    op_cancel(&websocket->ping);
    claim_release(&websocket->arriving);
    claim_release(&websocket->kept);
    if (websocket->upgrading)
        request_release(websocket->upgrading);

    frame_reader_free(&websocket->reader);
    buf_free(&websocket->greeting);
    free(websocket);
}

static struct websocket *websocket_of(struct op *op) {
    return OP_AS(struct websocket, op, websocket_free);
}

static void on_closed(void *owner, int status, const struct buf *body, const struct error *err) {
    struct websocket *websocket = owner;
    op_end(&websocket->op);
    websocket->hooks.closed(websocket->hooks.owner, status, body, err);
    op_free(&websocket->op);
}

static void websocket_end(void *owner) {
    on_closed(owner, 0, &(struct buf){ 0 },
              &(struct error){ ERR_DISCONNECTED, "the connection was closed" });
}

static void send_frame(struct websocket *websocket, const char *lead, size_t lead_length,
                       struct frame_message message) {
    if (websocket->is_closing)
        return;
    char mask[4];
    if (!websocket->reader.is_server)
        crypto_random(mask, sizeof mask);
    auto_buf frame = { 0 };
    frame_write(&frame, websocket->reader.is_server ? NULL : mask, lead, lead_length, &message);
    upgraded_send(websocket->connection, frame.data, frame.length);
}

static void send_message(struct websocket *websocket, enum opcode opcode, const void *data,
                         size_t length) {
    send_frame(websocket, NULL, 0, (struct frame_message){ opcode, data, length });
}

static void send_close(struct websocket *websocket, enum close_code code, const char *reason) {
    send_frame(websocket, (char[]){ (char)(code >> 8), (char)code }, 2,
               (struct frame_message){ OPCODE_CLOSE, reason, strlen(reason) });
    websocket->is_closing = true;
}

// Says goodbye if the key cannot afford a message of this size.
static bool afford(struct websocket *websocket, size_t bytes) {
    struct error unsent;
    if (!websocket->request || !bytes || (websocket->has_had_message && bytes <= USUAL_MESSAGE) ||
        request_claim(websocket->request, &websocket->arriving, bytes, &unsent) == 0)
        return true;
    send_close(websocket, CLOSE_POLICY_VIOLATION, OVER_SHARE);
    return false;
}

// Returns whether the connection goes on.
static bool take_message(struct websocket *websocket, const struct frame_message *message) {
    switch (message->opcode) {
    case OPCODE_CLOSE:
        send_close(websocket, frame_answer_close(message), "");
        return false;
    case OPCODE_PING:
        send_message(websocket, OPCODE_PONG, message->data, message->length);
        // It grows this far only for a peer that pings and never reads.
        return upgraded_backlog(websocket->connection) <= MAX_BACKLOG;
    case OPCODE_PONG:
        return true;
    default:
        claim_release(&websocket->arriving);
        websocket->has_had_message = true;
        websocket->hooks.message(websocket->hooks.owner, message->opcode == OPCODE_TEXT,
                                 message->data, message->length);
        return websocket->op.slot;
    }
}

static void on_received(void *owner, struct buf *input) {
    struct websocket *websocket = owner;
    websocket->silence = 0;
    op_hold(&websocket->op);
    bool goes_on = true;
    for (struct frame_message message; goes_on && frame_read(&websocket->reader, input, &message);)
        goes_on = take_message(websocket, &message);
    if (!op_release(&websocket->op))
        return;
    if (websocket->reader.fault)
        send_close(websocket, websocket->reader.fault, "");
    if (!goes_on || websocket->reader.fault || !afford(websocket, websocket->reader.expected))
        websocket_end(websocket);
}

static void ping(void *owner);

static void plan_ping(struct websocket *websocket) {
    timer_start(&websocket->ping, websocket->paused ? PING_EVERY_WHEN_PAUSED : PING_EVERY, ping,
                websocket);
}

// While either side holds the other up, no pong can come, and only TCP knows who is there.
static bool is_lost(struct websocket *websocket) {
    if (websocket->paused || websocket->is_closing || upgraded_backlog(websocket->connection)) {
        websocket->silence = 0;
        return upgraded_is_unacknowledged(websocket->connection, LONGEST_SILENCE);
    }
    // Counted in pings, since our own loop may have been kept from reading.
    websocket->silence += PING_EVERY;
    return websocket->silence > LONGEST_SILENCE;
}

static void ping(void *owner) {
    struct websocket *websocket = owner;
    if (is_lost(websocket)) {
        websocket_end(websocket);
        return;
    }
    if (!upgraded_backlog(websocket->connection))
        send_message(websocket, OPCODE_PING, NULL, 0);
    plan_ping(websocket);
}

static void on_opened(void *owner) {
    struct websocket *websocket = owner;
    plan_ping(websocket);
    websocket->hooks.opened(websocket->hooks.owner);
}

static void on_drained(void *owner) {
    struct websocket *websocket = owner;
    websocket->hooks.drained(websocket->hooks.owner);
}

static struct upgraded_hooks upgraded_hooks(struct websocket *websocket) {
    return (struct upgraded_hooks){ on_opened, on_received, on_drained, on_closed, websocket };
}

static struct websocket *websocket_new(struct op **slot, const struct websocket_hooks *hooks,
                                       bool is_server) {
    struct websocket *websocket = xalloc(sizeof *websocket);
    op_begin(&websocket->op, slot, websocket_free);
    websocket->hooks = *hooks;
    websocket->reader.is_server = is_server;
    return websocket;
}

static void on_handed_over(void *owner, const struct upgraded_socket *socket) {
    struct websocket *websocket = owner;
    struct upgraded_hooks hooks = upgraded_hooks(websocket);
    websocket->upgrading = NULL;
    upgraded_adopt(&websocket->connection, socket, &hooks);
    upgraded_send(websocket->connection, websocket->greeting.data, websocket->greeting.length);
    buf_free(&websocket->greeting);
}

int websocket_accept(struct op **slot, struct http_request *request,
                     const struct websocket_hooks *hooks, struct error *err) {
    const char *key = http_header(request, "Sec-WebSocket-Key");
    if (!key || !text_is_any_case(http_header(request, "Upgrade"), "websocket") ||
        !text_is(http_header(request, "Sec-WebSocket-Version"), "13"))
        return error_set(
            err, ERR_INVALID,
            "this route is a WebSocket (version 13); a proxy in between must pass the upgrade on");
    auto_free char *challenge = xformat("%s258EAFA5-E914-47DA-95CA-C5AB0DC85B11", key);
    auto_buf proof = { 0 };
    crypto_add_sha1_base64(&proof, challenge);
    struct websocket *websocket = websocket_new(slot, hooks, true);
    buf_format(&websocket->greeting,
               "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
               "Sec-WebSocket-Accept: %s\r\n\r\n",
               proof.data);
    websocket->upgrading = websocket->request = request;
    request_hand_over(request, on_handed_over, websocket_end, websocket);
    return 0;
}

void websocket_connect(struct op **slot, const struct endpoint *endpoint, const char *path,
                       const char *const *headers, const struct websocket_hooks *hooks) {
    char nonce[16];
    crypto_random(nonce, sizeof nonce);
    auto_buf key = { 0 };
    buf_add_text(&key, "Sec-WebSocket-Key: ");
    crypto_add_base64(&key, nonce, sizeof nonce);
    auto_strings all = { 0 };
    strings_add_all(&all, WORDS("Upgrade: websocket", "Sec-WebSocket-Version: 13", key.data));
    strings_add_all(&all, headers);

    struct websocket *websocket = websocket_new(slot, hooks, false);
    struct upgraded_hooks own_hooks = upgraded_hooks(websocket);
    upgraded_start(&websocket->connection,
                   &(struct upgraded_request){ endpoint, "GET", path,
                                               (const char *const *)all.items, NULL, 5 },
                   &own_hooks);
}

void websocket_send(struct op *op, bool is_text, const void *data, size_t length) {
    send_message(websocket_of(op), is_text ? OPCODE_TEXT : OPCODE_BINARY, data, length);
}

void websocket_send_marked(struct op *op, char mark, const void *data, size_t length) {
    send_frame(websocket_of(op), &mark, 1, (struct frame_message){ OPCODE_BINARY, data, length });
}

void websocket_send_json(struct op *op, json_object *message) {
    const char *text = json_line(message);
    websocket_send(op, true, text, strlen(text));
}

size_t websocket_backlog(struct op *op) {
    return upgraded_backlog(websocket_of(op)->connection);
}

void websocket_pause(struct op *op, bool paused) {
    struct websocket *websocket = websocket_of(op);
    if (websocket->paused == paused)
        return;
    websocket->paused = paused;
    upgraded_pause(websocket->connection, paused);
    plan_ping(websocket);
}

void websocket_close(struct op *op) {
    send_close(websocket_of(op), CLOSE_NORMAL, "");
    websocket_pause(op, false);
}

void websocket_leave(struct op **slot, enum close_code code, const char *reason) {
    if (*slot && websocket_of(*slot)->connection)
        send_close(websocket_of(*slot), code, reason);
    op_cancel(slot);
}

void websocket_keep_alive(struct op *op) {
    if (!websocket_backlog(op))
        send_message(websocket_of(op), OPCODE_PONG, NULL, 0);
}

int websocket_claim(struct op *op, size_t bytes, struct error *err) {
    struct websocket *websocket = websocket_of(op);
    return request_claim(websocket->request, &websocket->kept, bytes, err);
}
