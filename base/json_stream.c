#include "base/json_stream.h"

#include <string.h>

enum { MAX_VALUE_BYTES = 4 << 20 };

static int skip_to_object(struct json_stream *stream, struct buf *input, struct error *err) {
    size_t skipped = 0;
    for (; skipped < input->length && input->data[skipped] != '{'; skipped++) {
        char c = input->data[skipped];
        if (c == (stream->in_array ? ']' : '['))
            stream->in_array = !stream->in_array;
        else if (!c || !strchr(", \t\r\n", c))
            return error_set(err, ERR_UNAVAILABLE, "expected a JSON object");
    }
    buf_consume(input, skipped);
    return 0;
}

int json_stream_next(struct json_stream *stream, struct buf *input, json_object **value,
                     struct error *err) {
    if (!stream->value_bytes && skip_to_object(stream, input, err) < 0)
        return -1;
    if (!input->length)
        return 0;
    if (!stream->tokener)
        stream->tokener = must(json_tokener_new());

    size_t offered = MIN(input->length, MAX_VALUE_BYTES - stream->value_bytes);
    *value = json_tokener_parse_ex(stream->tokener, input->data, (int)offered);
    enum json_tokener_error problem = json_tokener_get_error(stream->tokener);
    if (problem == json_tokener_success &&
        !json_is_object(*value)) { // at a NUL, json-c gives what it had
        json_drop(value);
        problem = json_tokener_error_parse_unexpected;
    }
    if (problem == json_tokener_success) {
        buf_consume(input, json_tokener_get_parse_end(stream->tokener));
        json_tokener_reset(stream->tokener);
        stream->value_bytes = 0;
        return 1;
    }
    if (problem != json_tokener_continue)
        return error_set(err, ERR_UNAVAILABLE, "bad JSON: %s", json_tokener_error_desc(problem));
    buf_consume(input, offered);
    stream->value_bytes += offered;
    if (stream->value_bytes >= MAX_VALUE_BYTES)
        return error_set(err, ERR_TOO_LARGE, "a JSON object is over %d MiB", MAX_VALUE_BYTES >> 20);
    return 0;
}

bool json_stream_is_whole(const struct json_stream *stream) {
    return !stream->value_bytes && !stream->in_array;
}

void json_stream_free(struct json_stream *stream) {
    if (stream->tokener)
        json_tokener_free(stream->tokener);
    *stream = (struct json_stream){ 0 };
}
