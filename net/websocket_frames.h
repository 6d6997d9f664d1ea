// WebSocket frames (RFC 6455), with no extensions and no I/O.
// The C libraries for this mask a byte at a time and copy each message thrice, which took a third
// of a stream's time. Here a message is unmasked where it arrived.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

enum { WEBSOCKET_MAX_MESSAGE = 2 << 20 };

enum opcode {
    OPCODE_CONTINUATION = 0,
    OPCODE_TEXT = 1,
    OPCODE_BINARY = 2,
    OPCODE_CLOSE = 8,
    OPCODE_PING = 9,
    OPCODE_PONG = 10,
};

enum close_code {
    CLOSE_NONE = 0,
    CLOSE_NORMAL = 1000,
    CLOSE_GOING_AWAY = 1001,
    CLOSE_PROTOCOL_ERROR = 1002,
    CLOSE_INVALID_TEXT = 1007,
    CLOSE_POLICY_VIOLATION = 1008,
    CLOSE_TOO_BIG = 1009,
};

// Zero all but the first member to begin, and release it with frame_reader_free.
struct frame_reader {
    bool is_server;
    size_t expected; // how large the unfinished message is known to be, from its frames' headers
    enum close_code fault; // once it is set, nothing more is read
    enum opcode unfinished;
    struct buf fragments;
    size_t lent; // bytes of the input
};

struct frame_message {
    enum opcode opcode;
    const char *data; // lent until the next read
    size_t length;
};

// Takes the next whole message from the input, and says whether there was one. Call it until there
// is none, before more is added to the input.
bool frame_read(struct frame_reader *reader, struct buf *input, struct frame_message *message);
void frame_reader_free(struct frame_reader *reader);

// The code with which to answer the other side's close frame.
enum close_code frame_answer_close(const struct frame_message *message);

// Adds one frame, whose payload is the `lead` and then the message. Only a client has a `mask`,
// of four bytes.
void frame_write(struct buf *out, const char *mask, const char *lead, size_t lead_length,
                 const struct frame_message *message);
