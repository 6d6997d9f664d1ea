// Reads and writes the frames of common/wire/protocol.h. Nothing that is read is trusted.
//
//     frame: length (4 bytes), request number (4), type (1), then `length` bytes of fields
//     field: tag (1 byte), length (4), value
//
// Integers are little-endian; a number's value is 8 bytes. An absent field reads as empty or 0.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/wire/protocol.h"

// Bytes lent from a frame: one value, or a run of fields. `data` is NULL for an absent field.
struct wire_view {
    const char *data;
    size_t length;
};

struct wire_frame {
    uint32_t number;
    enum wire_type type;
    struct wire_view fields;
};

// Bytes being written. All zeroes is empty; release it with wire_free.
struct wire_out {
    char *data;
    size_t length, capacity;
};

static inline uint64_t wire_load(const char *at, size_t width) {
    uint64_t value = 0;
    while (width--)
        value = value << 8 | (unsigned char)at[width];
    return value;
}

static inline void wire_store(char *at, size_t width, uint64_t value) {
    for (size_t i = 0; i < width; i++, value >>= 8)
        at[i] = (char)(value & 255);
}

// Returns the size of the frame at `data`, 0 if it is not whole yet, or -1 if it is over `limit`.
static inline long wire_read_frame(const char *data, size_t length, size_t limit,
                                   struct wire_frame *frame) {
    if (length < WIRE_HEADER)
        return 0;
    size_t size = wire_load(data, 4);
    if (size > limit)
        return -1;
    if (length - WIRE_HEADER < size)
        return 0;
    *frame = (struct wire_frame){ (uint32_t)wire_load(data + 4, 4),
                                  (enum wire_type)(unsigned char)data[8],
                                  { data + WIRE_HEADER, size } };
    return (long)(WIRE_HEADER + size);
}

// Takes the first field from `rest`. Its value is absent if no whole field is left.
static inline struct wire_view wire_take(struct wire_view *rest, enum wire_tag *tag) {
    if (rest->length < 5 || wire_load(rest->data + 1, 4) > rest->length - 5)
        return (struct wire_view){ 0 };
    struct wire_view value = { rest->data + 5, wire_load(rest->data + 1, 4) };
    *tag = (enum wire_tag)(unsigned char)rest->data[0];
    *rest = (struct wire_view){ value.data + value.length, rest->length - 5 - value.length };
    return value;
}

// A frame that has arrived up to some point in the value of its last field.
struct wire_start {
    struct wire_frame frame; // with the fields before that one
    enum wire_tag tag;
    struct wire_view arrived; // of its value
    size_t missing;
};

// Returns whether the bytes are such a start.
static inline bool wire_read_start(const char *data, size_t length, struct wire_start *start) {
    if (length < WIRE_HEADER || length - WIRE_HEADER >= wire_load(data, 4))
        return false;
    struct wire_view rest = { data + WIRE_HEADER, length - WIRE_HEADER };
    size_t missing = wire_load(data, 4) - rest.length;
    for (enum wire_tag tag; wire_take(&rest, &tag).data;)
        continue;
    if (rest.length < 5 || wire_load(rest.data + 1, 4) != rest.length - 5 + missing)
        return false;
    *start = (struct wire_start){ { .type = (enum wire_type)(unsigned char)data[8],
                                    .fields = { data + WIRE_HEADER,
                                                length - WIRE_HEADER - rest.length } },
                                  (enum wire_tag)(unsigned char)rest.data[0],
                                  { rest.data + 5, rest.length - 5 },
                                  missing };
    return true;
}

// Takes fields from the front of `rest` up to and including the next one with this tag.
static inline struct wire_view wire_next(struct wire_view *rest, enum wire_tag tag) {
    enum wire_tag found;
    struct wire_view value;
    while ((value = wire_take(rest, &found)).data && found != tag)
        continue;
    return value;
}

static inline struct wire_view wire_of_text(const char *text) {
    return (struct wire_view){ text, strlen(text) };
}

static inline bool wire_is(struct wire_view value, const char *text) {
    return value.data && value.length == strlen(text) &&
           memcmp(value.data, text, value.length) == 0;
}

// An absent value equals only another absent one.
static inline bool wire_equal(struct wire_view one, struct wire_view other) {
    if (!one.data || !other.data)
        return one.data == other.data;
    return one.length == other.length && memcmp(one.data, other.data, one.length) == 0;
}

#define wire_each(value, fields, tag)                       \
    for (struct wire_view value##_rest = (fields), (value); \
         ((value) = wire_next(&value##_rest, tag)).data;)

static inline struct wire_view wire_get(struct wire_view fields, enum wire_tag tag) {
    return wire_next(&fields, tag);
}

static inline bool wire_has(struct wire_view fields, enum wire_tag tag) {
    return wire_get(fields, tag).data != NULL;
}

static inline int64_t wire_number(struct wire_view fields, enum wire_tag tag) {
    struct wire_view value = wire_get(fields, tag);
    return value.length == 8 ? (int64_t)wire_load(value.data, 8) : 0;
}

// A number held within 0 and `most`.
static inline int64_t wire_count(struct wire_view fields, enum wire_tag tag, int64_t most) {
    int64_t number = wire_number(fields, tag);
    return number < 0 ? 0 : number > most ? most : number;
}

// The caller frees the string.
static inline char *wire_copy(struct wire_view value) {
    char *text = strndup(value.data ? value.data : "", value.length);
    if (!text)
        abort();
    return text;
}

static inline char *wire_text(struct wire_view fields, enum wire_tag tag) {
    return wire_copy(wire_get(fields, tag));
}

// Makes room for this many more bytes.
static inline void wire_reserve(struct wire_out *out, size_t length) {
    if (out->data && out->length + length <= out->capacity)
        return;
    out->capacity = 2 * out->length + length + 256;
    out->data = realloc(out->data, out->capacity); // NOLINT(*-realloc-usage): we abort
    if (!out->data)
        abort();
}

// Lengthens the output and returns the new bytes, to be filled before the next call.
static inline char *wire_extend(struct wire_out *out, size_t length) {
    wire_reserve(out, length);
    out->length += length;
    return out->data + out->length - length;
}

static inline void wire_append(struct wire_out *out, const void *data, size_t length) {
    if (length)
        memcpy(wire_extend(out, length), data, length);
}

// Removes the first `length` bytes.
static inline void wire_drop(struct wire_out *out, size_t length) {
    out->length -= length;
    if (length)
        memmove(out->data, out->data + length, out->length);
}

static inline void wire_free(struct wire_out *out) {
    free(out->data);
    *out = (struct wire_out){ 0 };
}
#define auto_wire __attribute__((cleanup(wire_free))) struct wire_out

static inline struct wire_view wire_written(const struct wire_out *out) {
    return (struct wire_view){ out->data, out->length };
}

// All that is written between these two is the value of one field.
static inline size_t wire_open(struct wire_out *out, enum wire_tag tag) {
    *wire_extend(out, 5) = (char)tag;
    return out->length;
}

static inline void wire_close(struct wire_out *out, size_t opened) {
    wire_store(out->data + opened - 4, 4, out->length - opened);
}

static inline void wire_put(struct wire_out *out, enum wire_tag tag, const void *data,
                            size_t length) {
    size_t opened = wire_open(out, tag);
    wire_append(out, data, length);
    wire_close(out, opened);
}

// Writes nothing for NULL.
static inline void wire_put_text(struct wire_out *out, enum wire_tag tag, const char *text) {
    if (text)
        wire_put(out, tag, text, strlen(text));
}

static inline void wire_put_number(struct wire_out *out, enum wire_tag tag, int64_t number) {
    char value[8];
    wire_store(value, 8, (uint64_t)number);
    wire_put(out, tag, value, 8);
}

// All that is written between these two is the fields of one frame.
static inline size_t wire_open_frame(struct wire_out *out, uint32_t number, enum wire_type type) {
    char *header = wire_extend(out, WIRE_HEADER);
    wire_store(header + 4, 4, number);
    header[8] = (char)type;
    return out->length;
}

static inline void wire_close_frame(struct wire_out *out, size_t opened) {
    wire_store(out->data + opened - WIRE_HEADER, 4, out->length - opened);
}

static inline void wire_put_frame(struct wire_out *out, uint32_t number, enum wire_type type,
                                  struct wire_view fields) {
    size_t opened = wire_open_frame(out, number, type);
    wire_append(out, fields.data, fields.length);
    wire_close_frame(out, opened);
}
