// What a WebSocket's other side may send. The first byte says which side that is, and in what
// pieces the rest arrives, which must make no difference.
#include <string.h>

#include "net/websocket_frames.h"
#include "tests/fuzz/fuzz.h"

static void read_all(bool is_server, const char *data, size_t size, size_t piece,
                     struct buf *seen) {
    struct frame_reader reader = { is_server };
    auto_buf input = { 0 };
    for (size_t at = 0; at < size; at += piece) {
        buf_add(&input, data + at, MIN(piece, size - at));
        for (struct frame_message message; frame_read(&reader, &input, &message);)
            frame_write(seen, NULL, NULL, 0, &message);
        assert(reader.expected <= WEBSOCKET_MAX_MESSAGE);
    }
    buf_format(seen, "%d", reader.fault);
    frame_reader_free(&reader);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    if (!size)
        return 0;
    auto_buf whole = { 0 };
    auto_buf in_pieces = { 0 };
    read_all(*data & 1, data + 1, size - 1, size, &whole);
    read_all(*data & 1, data + 1, size - 1, 1 + (unsigned char)*data / 2, &in_pieces);
    assert(whole.length == in_pieces.length && !memcmp(whole.data, in_pieces.data, whole.length));
    return 0;
}
