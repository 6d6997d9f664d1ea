// The link between a gateway and a runner. Both ends build on this header alone.
//
//     frame: length (4 bytes), request number (4), type (1), then `length` bytes of fields
//     field: tag (1 byte), length (4), value
//
// Integers are little-endian; a number's value is 8 bytes. A field that is absent reads as empty
// or 0, and one that is unknown is skipped, so fields can be added without a new WIRE_VERSION.
// The runner speaks first, with WIRE_HELLO. After that it sends one WIRE_REPLY or WIRE_ERROR for
// each numbered request, in any order, and nothing else. Neither end trusts what it reads.
// Sandboxes outlive upgrades: never renumber anything here.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    WIRE_VERSION = 1,
    WIRE_HEADER = 9,
    WIRE_MAX_REQUEST = 9 << 20,
    WIRE_MAX_REPLY = 3 << 20,
    WIRE_MAX_READ = 1 << 20, // of a file, or of a job's output, in one reply
    WIRE_MAX_COMMAND = 1 << 20,
    WIRE_MAX_EDITED = 8 << 20,
    WIRE_KILL_GRACE_MS = 2000,
};

enum wire_type {
    WIRE_HELLO = 1, // PROTOCOL
    WIRE_REPLY,
    WIRE_ERROR,     // PROBLEM, TEXT
    WIRE_FORGET,    // nobody waits for the request with this number any more
    WIRE_START,     // a new JOB: COMMAND and the fields that follow it below; then as WIRE_JOB
    WIRE_JOB,       // acts on a JOB, waits UNTIL something or for WAIT_MS, and reports
    WIRE_JOBS,      // an ITEM for each job
    WIRE_READ,      // PATH, ROOT, OFFSET, MAX -> PATH, SIZE, OFFSET, and DATA or an ITEM each
    WIRE_WRITE,     // PATH, DATA, MODE, and for an edit OLD_DATA -> PATH, SIZE
    WIRE_PROBE,     // HOST, PORT, SCHEME, PATH, WAIT_MS -> STAGE and what follows it below, and
                    // listeners
    WIRE_LISTENERS, // an ITEM for each: ADDRESS, PORT, SCHEME, OURS
    WIRE_PROCESSES, // an ITEM for each: PID, PARENT, UID, KIND (its state), SIZE, an ARGUMENT each
};

enum wire_tag {
    TAG_PROTOCOL = 1,
    TAG_PROBLEM,
    TAG_TEXT,
    TAG_ITEM, // holds fields
    TAG_TIMEOUT_MS,

    TAG_JOB = 16,
    TAG_COMMAND,
    TAG_OWNER, // the key's name
    TAG_CWD,
    TAG_ENV, // one for each NAME=value
    TAG_UID,
    TAG_GID,
    TAG_MAX_MEMORY,
    TAG_MAX_CPU,
    TAG_TERMINAL,
    TAG_LOSSLESS, // the job waits until its output has been read, until DETACH or the link's end

    TAG_STDIN = 32,
    TAG_CLOSE_STDIN,
    TAG_KILL,
    TAG_ROWS,
    TAG_COLUMNS,
    TAG_UNTIL,
    TAG_WAIT_MS,
    TAG_MAX,
    TAG_WITH_TAIL, // output over MAX is given as its head and its tail
    TAG_STDOUT_OFFSET,
    TAG_STDERR_OFFSET,
    TAG_DETACH, // ends LOSSLESS

    TAG_RUNNING = 48,
    TAG_EXIT_CODE,
    TAG_SIGNAL,
    TAG_TIMED_OUT,
    TAG_OOM_KILLED,
    TAG_DURATION_MS,
    TAG_HAS_CHILDREN,
    TAG_STDOUT, // holds SIZE (all that was written), OFFSET, DATA, TAIL
    TAG_STDERR,
    TAG_TAIL,

    TAG_PATH = 64,
    TAG_ROOT, // links below it are not followed, but answered with PATH (the link's) and LINK
    TAG_LINK,
    TAG_OFFSET,
    TAG_SIZE,
    TAG_DATA,
    TAG_OLD_DATA,
    TAG_MODE,
    TAG_KIND, // "file", "directory", "link" or "other"
    TAG_MORE, // a listing was cut

    TAG_HOST = 80,
    TAG_PORT,
    TAG_SCHEME,
    TAG_OURS,  // the socket is a sandbox process's, not the app's
    TAG_STAGE, // the one that failed, with TEXT
    TAG_ADDRESS,
    TAG_CONNECTED_TO,
    TAG_DNS_US,
    TAG_TCP_US,
    TAG_TLS_US,
    TAG_HTTP_US,
    TAG_HTTP_STATUS,

    TAG_PID = 96,
    TAG_PARENT,
    TAG_ARGUMENT,
};

// UNTIL_OUTPUT is for a LOSSLESS job's reader. It takes no offsets: each reply goes on where the
// one before it ended, so several requests can be under way.
enum wire_until { UNTIL_END, UNTIL_OUTPUT, UNTIL_ALL_GONE, UNTIL_STDIN_TAKEN };

enum wire_problem {
    PROBLEM_FAILED,
    PROBLEM_INVALID,
    PROBLEM_NOT_FOUND,
    PROBLEM_FORBIDDEN,
    PROBLEM_TOO_LARGE,
    PROBLEM_TOO_MANY,
    PROBLEM_TIMED_OUT,
};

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

// Takes fields from the front of `rest` up to and including the next one with this tag.
static inline struct wire_view wire_next(struct wire_view *rest, enum wire_tag tag) {
    while (rest->length >= 5 && wire_load(rest->data + 1, 4) <= rest->length - 5) {
        struct wire_view value = { rest->data + 5, wire_load(rest->data + 1, 4) };
        bool wanted = (unsigned char)rest->data[0] == tag;
        *rest = (struct wire_view){ value.data + value.length, rest->length - 5 - value.length };
        if (wanted)
            return value;
    }
    return (struct wire_view){ 0 };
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

// Lengthens the output and returns the new bytes, to be filled before the next call.
static inline char *wire_extend(struct wire_out *out, size_t length) {
    if (!out->data || out->length + length > out->capacity) {
        out->capacity = 2 * out->length + length + 256;
        out->data = realloc(out->data, out->capacity); // NOLINT(*-realloc-usage): we abort
        if (!out->data)
            abort();
    }
    out->length += length;
    return out->data + out->length - length;
}

static inline void wire_append(struct wire_out *out, const void *data, size_t length) {
    if (length)
        memcpy(wire_extend(out, length), data, length);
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
