// WebSocket connections, as a server or as a client.
// Cancelling the operation drops the connection. So does a minute with no answer to pings.
#pragma once

#include "net/request.h"
#include "net/transfer.h"
#include "net/websocket_frames.h"

struct websocket_hooks {
    void (*opened)(void *owner);
    void (*message)(void *owner, bool is_text, const char *data, size_t length);
    void (*drained)(void *owner); // the backlog is empty again
    // The last callback. If the server refused, `status` is its answer and `body` what it said.
    void (*closed)(void *owner, int status, const struct buf *body, const struct error *err);
    void *owner;
};

// Answers the request with an upgrade; or fails, and leaves the answer to the caller.
int websocket_accept(struct op **slot, struct http_request *request,
                     const struct websocket_hooks *hooks, struct error *err);

void websocket_connect(struct op **slot, const struct endpoint *endpoint, const char *path,
                       const char *const *headers, const struct websocket_hooks *hooks);

// These take the operation in the slot, once it is open. None calls back before it returns.
void websocket_send(struct op *op, bool is_text, const void *data, size_t length);
// A binary message of one byte and then the data.
void websocket_send_marked(struct op *op, char mark, const void *data, size_t length);
void websocket_send_json(struct op *op, json_object *message);
size_t websocket_backlog(struct op *op);

// A few messages that were already read may still be delivered.
void websocket_pause(struct op *op, bool paused);

// Says goodbye behind what was sent. `closed` runs when the other side has answered.
void websocket_close(struct op *op);

// Cancels a server's operation, and tells the other side why if that takes no waiting.
void websocket_leave(struct op **slot, enum close_code code, const char *reason);

// For an owner that keeps the loop waiting: shows the other side that we are still here.
void websocket_keep_alive(struct op *op);

// A server's messages count against the key's share of bodies as they arrive, and past it the
// connection is closed. This counts memory that the owner keeps for as long as the connection.
int websocket_claim(struct op *op, size_t bytes, struct error *err);
