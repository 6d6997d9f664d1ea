#include "net/websocket_frames.h"

#include <endian.h>
#include <string.h>

#include "base/utf8.h"

enum { FINAL = 0x80, RESERVED = 0x70, CONTROL = 0x08, MASKED = 0x80 };
enum { MAX_SHORT = 125, LENGTH_IN_2 = 126, LENGTH_IN_8 = 127, MASK_SIZE = 4 };

struct header {
    uint8_t flags;
    enum opcode opcode;
    const char *mask; // or NULL
    size_t size;
    uint64_t length;
};

// `to` may be `from`. The first byte is that at `position` in its payload.
static void copy_masked(char *to, const char *from, size_t length, const char *mask,
                        size_t position) {
    unsigned char key __attribute__((vector_size(16))), block __attribute__((vector_size(16)));
    for (size_t i = 0; i < sizeof key; i++)
        key[i] = (unsigned char)mask[(position + i) % MASK_SIZE];
    size_t at = 0;
    for (; at + sizeof block <= length; at += sizeof block) {
        memcpy(&block, from + at, sizeof block);
        block ^= key;
        memcpy(to + at, &block, sizeof block);
    }
    for (; at < length; at++)
        to[at] = (char)(from[at] ^ mask[(position + at) % MASK_SIZE]);
}

// Returns whether it is whole.
static bool read_header(const struct buf *input, struct header *header) {
    const uint8_t *bytes = (const uint8_t *)input->data;
    if (input->length < 2)
        return false;
    uint8_t length = bytes[1] & ~MASKED;
    size_t width = length == LENGTH_IN_8 ? 8 : length == LENGTH_IN_2 ? 2 : 0;
    *header = (struct header){ .flags = bytes[0] & (FINAL | RESERVED),
                               .opcode = (enum opcode)(bytes[0] & ~(FINAL | RESERVED)),
                               .size = 2 + width + (bytes[1] & MASKED ? MASK_SIZE : 0),
                               .length = width ? 0 : length };
    if (input->length < header->size)
        return false;
    for (size_t i = 0; i < width; i++)
        header->length = header->length << 8 | bytes[2 + i];
    header->mask = bytes[1] & MASKED ? input->data + 2 + width : NULL;
    return true;
}

static bool is_in_turn(const struct frame_reader *reader, const struct header *header) {
    switch (header->opcode) {
    case OPCODE_CONTINUATION:
        return reader->unfinished;
    case OPCODE_TEXT:
    case OPCODE_BINARY:
        return !reader->unfinished;
    case OPCODE_CLOSE:
    case OPCODE_PING:
    case OPCODE_PONG:
        return header->flags & FINAL && header->length <= MAX_SHORT;
    default:
        return false;
    }
}

static enum close_code find_fault(const struct frame_reader *reader, const struct header *header) {
    if (header->flags & RESERVED || (header->mask != NULL) != reader->is_server ||
        !is_in_turn(reader, header))
        return CLOSE_PROTOCOL_ERROR;
    bool is_too_big = !(header->opcode & CONTROL) &&
                      header->length > WEBSOCKET_MAX_MESSAGE - reader->fragments.length;
    return is_too_big ? CLOSE_TOO_BIG : CLOSE_NONE;
}

// Returns whether this frame ends a message, which then takes its place.
static bool assemble(struct frame_reader *reader, bool is_final, struct frame_message *frame) {
    if (frame->opcode & CONTROL)
        return true;
    if (reader->unfinished || !is_final) {
        buf_add(&reader->fragments, frame->data, frame->length);
        *frame = (struct frame_message){ reader->unfinished ? reader->unfinished : frame->opcode,
                                         reader->fragments.data, reader->fragments.length };
    }
    reader->unfinished = is_final ? OPCODE_CONTINUATION : frame->opcode;
    if (!is_final)
        return false;
    reader->expected = 0;
    if (frame->opcode == OPCODE_TEXT && !utf8_is_valid(frame->data, frame->length))
        reader->fault = CLOSE_INVALID_TEXT;
    return !reader->fault;
}

static void take_back(struct frame_reader *reader, struct buf *input) {
    if (reader->lent)
        buf_consume(input, reader->lent);
    reader->lent = 0;
    if (!reader->unfinished)
        buf_free(&reader->fragments);
}

bool frame_read(struct frame_reader *reader, struct buf *input, struct frame_message *message) {
    for (struct header header;;) {
        take_back(reader, input);
        if (reader->fault || !read_header(input, &header) ||
            (reader->fault = find_fault(reader, &header)))
            return false;
        if (!(header.opcode & CONTROL))
            reader->expected = reader->fragments.length + header.length;
        if (input->length - header.size < header.length)
            return false;
        char *payload = input->data + header.size;
        if (header.mask)
            copy_masked(payload, payload, header.length, header.mask, 0);
        reader->lent = header.size + header.length;
        *message = (struct frame_message){ header.opcode, payload, header.length };
        if (assemble(reader, header.flags & FINAL, message))
            return true;
    }
}

enum close_code frame_answer_close(const struct frame_message *message) {
    const unsigned char *body = (const unsigned char *)message->data;
    if (message->length < 2)
        return message->length ? CLOSE_PROTOCOL_ERROR : CLOSE_NORMAL;
    int code = body[0] << 8 | body[1];
    // The others are reserved, or are only for telling a program that no code was sent.
    if (!((code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
          (code >= 3000 && code <= 4999)))
        return CLOSE_PROTOCOL_ERROR;
    return utf8_is_valid(message->data + 2, message->length - 2) ? (enum close_code)code
                                                                 : CLOSE_INVALID_TEXT;
}

void frame_reader_free(struct frame_reader *reader) {
    buf_free(&reader->fragments);
}

static void write_header(struct buf *out, enum opcode opcode, uint64_t length, const char *mask) {
    size_t width = length > UINT16_MAX ? 8 : length > MAX_SHORT ? 2 : 0;
    uint64_t first = width == 8 ? LENGTH_IN_8 : width ? LENGTH_IN_2 : length;
    uint64_t big_endian = htobe64(length);
    buf_add_char(out, (char)(FINAL | opcode));
    buf_add_char(out, (char)((mask ? MASKED : 0) | first));
    buf_add(out, (const char *)&big_endian + sizeof big_endian - width, width);
    buf_add(out, mask, mask ? MASK_SIZE : 0);
}

void frame_write(struct buf *out, const char *mask, const char *lead, size_t lead_length,
                 const struct frame_message *message) {
    write_header(out, message->opcode, lead_length + message->length, mask);
    if (mask) {
        copy_masked(buf_extend(out, lead_length), lead, lead_length, mask, 0);
        copy_masked(buf_extend(out, message->length), message->data, message->length, mask,
                    lead_length);
    } else {
        buf_add(out, lead, lead_length);
        buf_add(out, message->data, message->length);
    }
}
