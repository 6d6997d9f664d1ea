#include "base/json_stream.h"

#include <string.h>

enum { MAX_VALUE_BYTES = 4 << 20 };

static int skip_to_object(struct json_stream *stream, struct buf *input, struct error *err) {
    size_t skipped = 0;
    for (; skipped < input->length && input->data[skipped] != '{'; skipped++) {
        char c = input->data[skipped];
        if (c == (stream->in_array ? ']' : '['))
            stream->in_array = !stream->in_array;
        // The Engine writes an empty list as null, which may come in pieces.
        else if (!c || !strchr(", \t\r\nnul", c))
            return error_set(err, ERR_UNAVAILABLE, "expected a JSON object");
    }
    buf_consume(input, skipped);
    return 0;
}

// Returns how many bytes belong to the object.
static size_t scan(struct json_stream *stream, const struct buf *input) {
    for (size_t i = 0; i < input->length; i++) {
        char c = input->data[i];
        if (stream->in_string) {
            stream->in_string = stream->is_escaped || c != '"';
            stream->is_escaped = !stream->is_escaped && c == '\\';
        } else if (c == '"') {
            stream->in_string = true;
        } else if (c == '{' || c == '[') {
            stream->depth++;
        } else if ((c == '}' || c == ']') && !--stream->depth) {
            return i + 1;
        } else if (c == ',' && stream->depth == 1 && !stream->is_cut &&
                   stream->text.length + i <= MAX_VALUE_BYTES) {
            stream->whole_bytes = stream->text.length + i + 1;
        }
    }
    return input->length;
}

static void keep(struct json_stream *stream, const char *data, size_t length) {
    if (stream->is_cut)
        return;
    buf_add(&stream->text, data, length);
    stream->is_cut = stream->text.length > MAX_VALUE_BYTES;
    if (stream->is_cut) {
        buf_truncate(&stream->text, MAX(stream->whole_bytes, 1));
        buf_add_text(&stream->text, "\"" JSON_STREAM_CUT "\":true}");
    }
}

int json_stream_next(struct json_stream *stream, struct buf *input, json_object **value,
                     struct error *err) {
    if (!stream->depth && skip_to_object(stream, input, err) < 0)
        return -1;
    if (!input->length)
        return 0;
    size_t length = scan(stream, input);
    keep(stream, input->data, length);
    buf_consume(input, length);
    if (stream->depth)
        return 0;
    enum json_tokener_error problem;
    *value = json_tokener_parse_verbose(stream->text.data, &problem);
    buf_free(&stream->text);
    *stream = (struct json_stream){ .in_array = stream->in_array };
    if (json_is_object(*value))
        return 1;
    json_drop(value);
    return error_set(err, ERR_UNAVAILABLE, "bad JSON: %s", json_tokener_error_desc(problem));
}

bool json_stream_is_whole(const struct json_stream *stream) {
    return !stream->depth && !stream->in_array;
}

void json_stream_free(struct json_stream *stream) {
    buf_free(&stream->text);
    *stream = (struct json_stream){ 0 };
}
