// WebSocket frames, against the examples and the rules of RFC 6455.
#include "net/websocket_frames.h"
#include "tests/unit/unit.h"

#define BYTES(text) text, sizeof(text) - 1

static const struct {
    const char *name;
    enum { CLIENT, SERVER } reader;
    const char *bytes;
    size_t length;
    const char *messages; // each as its opcode, a colon, its text and a semicolon
    long fault;
} inputs[] = {
    { "text", CLIENT, BYTES("\x81\x05Hello"), "1:Hello;" },
    { "masked", SERVER, BYTES("\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58"), "1:Hello;" },
    { "empty", CLIENT, BYTES("\x82\x00\x81\x00"), "2:;1:;" },
    { "fragments", CLIENT, BYTES("\x01\x03Hel\x80\x02lo\x82\x01x"), "1:Hello;2:x;" },
    { "empty fragments", CLIENT, BYTES("\x01\x00\x00\x00\x80\x00"), "1:;" },
    { "ping among fragments", CLIENT, BYTES("\x02\x01x\x89\x01p\x80\x01y"), "9:p;2:xy;" },
    { "character in two fragments", CLIENT, BYTES("\x01\x01\xc3\x80\x01\xa9"), "1:\xc3\xa9;" },
    { "binary need not be UTF-8", CLIENT, BYTES("\x82\x01\xff"), "2:\xff;" },
    { "text must", CLIENT, BYTES("\x81\x01\xff\x81\x01x"), "", CLOSE_INVALID_TEXT },
    { "unmasked from a client", SERVER, BYTES("\x81\x01x"), "", CLOSE_PROTOCOL_ERROR },
    { "masked from a server", CLIENT, BYTES("\x81\x81\0\0\0\0x"), "", CLOSE_PROTOCOL_ERROR },
    { "extension", CLIENT, BYTES("\xc1\x01x"), "", CLOSE_PROTOCOL_ERROR },
    { "unknown opcode", CLIENT, BYTES("\x83\x00"), "", CLOSE_PROTOCOL_ERROR },
    { "stray continuation", CLIENT, BYTES("\x80\x01x"), "", CLOSE_PROTOCOL_ERROR },
    { "message within another", CLIENT, BYTES("\x01\x01x\x81\x01y"), "", CLOSE_PROTOCOL_ERROR },
    { "fragmented ping", CLIENT, BYTES("\x09\x00"), "", CLOSE_PROTOCOL_ERROR },
    { "long ping", CLIENT, BYTES("\x89\x7e\x00\x7e"), "", CLOSE_PROTOCOL_ERROR },
    { "the largest", CLIENT, BYTES("\x82\x7f\0\0\0\0\0\x20\0\0"), "" },
    { "a byte more", CLIENT, BYTES("\x82\x7f\0\0\0\0\0\x20\0\1"), "", CLOSE_TOO_BIG },
    { "a byte more in all", CLIENT, BYTES("\x02\x01x\x80\x7f\0\0\0\0\0\x20\0\0"), "",
      CLOSE_TOO_BIG },
    { "a length that would wrap", CLIENT,
      BYTES("\x02\x01x\x80\x7f\xff\xff\xff\xff\xff\xff\xff\xff"), "", CLOSE_TOO_BIG },
};

EACH_ROW(inputs) {
    for (size_t piece = 1; piece <= row->length; piece++) {
        struct frame_reader reader = { row->reader == SERVER };
        auto_buf input = { 0 };
        auto_buf seen = { 0 };
        for (size_t at = 0; at < row->length; at += piece) {
            buf_add(&input, row->bytes + at, MIN(piece, row->length - at));
            for (struct frame_message message; frame_read(&reader, &input, &message);)
                buf_format(&seen, "%d:%.*s;", message.opcode, (int)message.length, message.data);
        }
        assert_string_equal(buf_text(&seen), row->messages);
        assert_int_equal(reader.fault, row->fault);
        frame_reader_free(&reader);
    }
}

TEST(masked_frame_is_written_as_in_the_rfc) {
    auto_buf out = { 0 };
    frame_write(&out, "\x37\xfa\x21\x3d", "H", 1,
                &(struct frame_message){ OPCODE_TEXT, "ello", 4 });
    assert_string_equal(out.data, "\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58");
}

static const struct {
    const char *name;
    size_t length, header;
} sizes[] = { { "a block and a bit", 19, 6 },
              { "125", 125, 6 },
              { "126", 126, 8 },
              { "65535", 65535, 8 },
              { "65536", 65536, 14 } };

EACH_ROW(sizes) {
    static const char mask[] = "\x01\x20\x03\x40";
    auto_buf payload = { 0 };
    auto_buf frame = { 0 };
    for (size_t i = 0; i < row->length; i++)
        buf_add_char(&payload, (char)(i % 251));
    frame_write(&frame, mask, payload.data, 1,
                &(struct frame_message){ OPCODE_BINARY, payload.data + 1, row->length - 1 });
    assert_int_equal(frame.length, row->header + row->length);
    for (size_t i = 0; i < row->length; i++)
        assert_int_equal(frame.data[row->header + i], payload.data[i] ^ mask[i % 4]);
    struct frame_message message;
    assert_true(frame_read(&(struct frame_reader){ .is_server = true }, &frame, &message));
    assert_int_equal(message.length, row->length);
    assert_memory_equal(message.data, payload.data, row->length);
}
