#include "net/websocket.h"

#include <string.h>
#include <wslay/wslay.h>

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
    wslay_event_context_ptr frames;
    struct http_request *upgrading; // until the library hands the socket over
    struct http_request *request;   // a server's
    struct claim arriving, kept;
    size_t message_bytes;
    double silence;
    struct buf *input, output;
    bool paused, has_had_message, is_over_share, is_closing;
};

static void websocket_free(struct op *op) {
    struct websocket *websocket = CONTAINER_OF(op, struct websocket, op);
    op_cancel(&websocket->connection);
    op_cancel(&websocket->ping);
    claim_release(&websocket->arriving);
    claim_release(&websocket->kept);
    if (websocket->upgrading)
        request_release(websocket->upgrading);

    wslay_event_context_free(websocket->frames);
    buf_free(&websocket->output);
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

static ssize_t give_input(wslay_event_context_ptr frames, uint8_t *out, size_t room, int flags,
                          void *owner) {
    struct websocket *websocket = owner;
    size_t length =
        websocket->op.slot && !websocket->is_over_share ? MIN(room, websocket->input->length) : 0;
    if (!length) {
        wslay_event_set_error(frames, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    memcpy(out, websocket->input->data, length);
    buf_consume(websocket->input, length);
    return (ssize_t)length;
}

// Small pieces are gathered, so that a frame's header does not go in a packet of its own.
static ssize_t take_output(wslay_event_context_ptr frames, const uint8_t *data, size_t length,
                           int flags, void *owner) {
    struct websocket *websocket = owner;
    if (length > 4096) {
        upgraded_send(websocket->connection, websocket->output.data, websocket->output.length);
        buf_truncate(&websocket->output, 0);
        upgraded_send(websocket->connection, data, length);
    } else {
        buf_add(&websocket->output, data, length);
    }
    return (ssize_t)length;
}

static int make_mask(wslay_event_context_ptr frames, uint8_t *mask, size_t length, void *owner) {
    crypto_random(mask, length);
    return 0;
}

static void on_frame(wslay_event_context_ptr frames,
                     const struct wslay_event_on_frame_recv_start_arg *frame, void *owner) {
    enum { BYTES_FOR_A_FRAME = 64 }; // wslay keeps each one apart
    struct websocket *websocket = owner;
    struct error unsent;
    if (!websocket->request || wslay_is_ctrl_frame(frame->opcode))
        return;
    websocket->message_bytes += frame->payload_length + BYTES_FOR_A_FRAME;
    if (!websocket->has_had_message || websocket->message_bytes > USUAL_MESSAGE)
        websocket->is_over_share |= request_claim(websocket->request, &websocket->arriving,
                                                  websocket->message_bytes, &unsent) < 0;
}

static void on_message(wslay_event_context_ptr frames,
                       const struct wslay_event_on_msg_recv_arg *message, void *owner) {
    struct websocket *websocket = owner;
    if (!websocket->op.slot || websocket->is_over_share || wslay_is_ctrl_frame(message->opcode))
        return;
    claim_release(&websocket->arriving);
    websocket->message_bytes = 0;
    websocket->has_had_message = true;
    websocket->hooks.message(websocket->hooks.owner, message->opcode == WSLAY_TEXT_FRAME,
                             (const char *)message->msg, message->msg_length);
}

static void flush(struct websocket *websocket) {
    wslay_event_send(websocket->frames);
    upgraded_send(websocket->connection, websocket->output.data, websocket->output.length);
    buf_truncate(&websocket->output, 0);
}

static void queue(struct websocket *websocket, uint8_t opcode, const void *data, size_t length) {
    wslay_event_queue_msg(websocket->frames, &(struct wslay_event_msg){ opcode, data, length });
    flush(websocket);
}

static void on_received(void *owner, struct buf *input) {
    struct websocket *websocket = owner;
    websocket->input = input;
    websocket->silence = 0;
    op_hold(&websocket->op);
    bool failed = wslay_event_recv(websocket->frames) != 0;
    if (!op_release(&websocket->op))
        return;
    if (websocket->is_over_share)
        wslay_event_queue_close(websocket->frames, WSLAY_CODE_POLICY_VIOLATION,
                                (const uint8_t *)OVER_SHARE, strlen(OVER_SHARE));
    flush(websocket);
    // The backlog grows this far only with pongs for a peer that pings and never reads.
    if (failed || websocket->is_over_share || !wslay_event_want_read(websocket->frames) ||
        upgraded_backlog(websocket->connection) > MAX_BACKLOG)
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
        queue(websocket, WSLAY_PING, NULL, 0);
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
    static const struct wslay_event_callbacks callbacks = {
        .recv_callback = give_input,
        .send_callback = take_output,
        .genmask_callback = make_mask,
        .on_frame_recv_start_callback = on_frame,
        .on_msg_recv_callback = on_message,
    };
    struct websocket *websocket = xalloc(sizeof *websocket);
    op_begin(&websocket->op, slot, websocket_free);
    websocket->hooks = *hooks;
    (is_server ? wslay_event_context_server_init
               : wslay_event_context_client_init)(&websocket->frames, &callbacks, websocket);
    wslay_event_config_set_max_recv_msg_length(must(websocket->frames), WEBSOCKET_MAX_MESSAGE);
    return websocket;
}

static void on_handed_over(void *owner, const struct upgraded_socket *socket) {
    struct websocket *websocket = owner;
    struct upgraded_hooks hooks = upgraded_hooks(websocket);
    websocket->upgrading = NULL;
    upgraded_adopt(&websocket->connection, socket, &hooks);
    flush(websocket);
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
    buf_format(&websocket->output,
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
    queue(websocket_of(op), is_text ? WSLAY_TEXT_FRAME : WSLAY_BINARY_FRAME, data, length);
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
    struct websocket *websocket = websocket_of(op);
    websocket->is_closing = true;
    wslay_event_queue_close(websocket->frames, WSLAY_CODE_NORMAL_CLOSURE, NULL, 0);
    flush(websocket);
    websocket_pause(op, false);
}

void websocket_keep_alive(struct op *op) {
    if (!websocket_backlog(op))
        queue(websocket_of(op), WSLAY_PONG, NULL, 0);
}

int websocket_claim(struct op *op, size_t bytes, struct error *err) {
    struct websocket *websocket = websocket_of(op);
    return request_claim(websocket->request, &websocket->kept, bytes, err);
}
