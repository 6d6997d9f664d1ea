// JSON streams, multiplexed frames and tar archives. The first byte is the size of the pieces in
// which the rest arrives, which must make no difference.
#include "base/json_stream.h"
#include "docker/frames.h"
#include "docker/tar.h"
#include "tests/fuzz/fuzz.h"

struct readers {
    struct json_stream json;
    struct docker_frames frames;
    struct tar_reader tar;
    struct buf inputs[3], out, errors, names;
    bool json_failed, tar_failed;
};

static void feed(struct readers *readers, const char *data, size_t length) {
    for (size_t i = 0; i < COUNT(readers->inputs); i++)
        buf_add(&readers->inputs[i], data, length);
    for (int got = 1; got > 0 && !readers->json_failed; readers->json_failed = got < 0) {
        auto_json *value = NULL;
        struct error err;
        got = json_stream_next(&readers->json, &readers->inputs[0], &value, &err);
        assert(got <= 0 || json_is_object(value));
    }
    docker_frames_split(&readers->frames, &readers->inputs[1], &readers->out, &readers->errors);
    for (int got = 1; got > 0 && !readers->tar_failed; readers->tar_failed = got < 0)
        if ((got = tar_next(&readers->tar, &readers->inputs[2])) > 0)
            buf_add_text(&readers->names, readers->tar.entry.name);
}

static struct buf read_in_pieces(const char *data, size_t size, size_t piece) {
    struct readers readers = { 0 };
    for (size_t at = 0; at < size; at += piece)
        feed(&readers, data + at, MIN(piece, size - at));
    buf_add(&readers.out, readers.errors.data, readers.errors.length);
    buf_add(&readers.out, readers.names.data, readers.names.length);
    json_stream_free(&readers.json);
    tar_reader_free(&readers.tar);
    for (size_t i = 0; i < COUNT(readers.inputs); i++)
        buf_free(&readers.inputs[i]);
    buf_free(&readers.errors);
    buf_free(&readers.names);
    return readers.out;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    if (!size)
        return 0;
    auto_buf whole = read_in_pieces(data + 1, size - 1, size);
    auto_buf pieces = read_in_pieces(data + 1, size - 1, 1 + (size_t)(unsigned char)*data);
    assert(whole.length == pieces.length && memcmp(whole.data, pieces.data, whole.length) == 0);
    return 0;
}
