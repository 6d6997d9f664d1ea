#include "gateway/activity/cast.h"

#include <sys/param.h>

#include "base/timer.h"
#include "base/timestamp.h"
#include "base/utf8.h"
#include "gateway/filter/mask.h"

static const double WRITE_AFTER = 0.5;
enum { MAX_SIZE = 4 << 20, USUAL_COLUMNS = 80, USUAL_ROWS = 24, LONGEST_SIDE = 1000 };

struct cast {
    struct activity *activity;
    const struct key *key;
    const char *call;
    struct masker masker;
    double began;
    struct buf unfinished; // the start of a character
    struct buf lines;      // not yet handed over
    size_t size;
    struct op *due;
};

static void hand_over(void *owner) {
    struct cast *cast = owner;
    if (!cast->lines.length ||
        activity_add_cast(cast->activity, cast->key, cast->call, cast->lines.data))
        buf_free(&cast->lines);
    else
        timer_start(&cast->due, WRITE_AFTER, hand_over, cast);
}

static void add_event(struct cast *cast, const char *kind, const char *data, size_t length) {
    auto_json *text = json_new_bytes(data, length);
    size_t before = cast->lines.length;
    buf_format(&cast->lines, "[%.3f,\"%s\",%s]\n", timer_now() - cast->began, kind,
               json_line(text));
    cast->size += cast->lines.length - before;
    if (cast->size >= MAX_SIZE)
        buf_format(&cast->lines,
                   "[%.3f,\"o\",\"\\r\\n[The recording ends here, at its limit of %d MiB]\"]\n",
                   timer_now() - cast->began, MAX_SIZE >> 20);
    if (!cast->due)
        timer_start(&cast->due, WRITE_AFTER, hand_over, cast);
}

static int side(int64_t given, int usual) {
    return given > 0 ? (int)MIN(given, LONGEST_SIDE) : usual;
}

struct cast *cast_new(struct activity *activity, const struct key *key, const char *call,
                      json_object *configured, int64_t columns, int64_t rows) {
    struct cast *cast = xalloc(sizeof *cast);
    *cast = (struct cast){ activity, key, call, .began = timer_now() };
    masker_learn(&cast->masker, configured);
    buf_format(&cast->lines, "{\"version\":2,\"width\":%d,\"height\":%d,\"timestamp\":%lld}\n",
               side(columns, USUAL_COLUMNS), side(rows, USUAL_ROWS),
               (long long)(timestamp_now() / NANOSECONDS));
    hand_over(cast);
    return cast;
}

void cast_add_output(struct cast *cast, const char *data, size_t length) {
    if (!cast || cast->size >= MAX_SIZE)
        return;
    auto_buf text = { 0 };
    buf_add(&cast->unfinished, data, length);
    buf_add(&text, cast->unfinished.data,
            cast->unfinished.length -
                utf8_unfinished_end(cast->unfinished.data, cast->unfinished.length));
    buf_consume(&cast->unfinished, text.length);
    mask_known(&cast->masker, &text);
    add_event(cast, "o", text.data, text.length);
}

void cast_add_resize(struct cast *cast, int64_t columns, int64_t rows) {
    auto_buf size = { 0 };
    buf_format(&size, "%dx%d", side(columns, USUAL_COLUMNS), side(rows, USUAL_ROWS));
    if (cast && cast->size < MAX_SIZE)
        add_event(cast, "r", size.data, size.length);
}

void cast_free(struct cast *cast) {
    if (!cast)
        return;
    hand_over(cast);
    op_cancel(&cast->due);
    masker_free(&cast->masker);
    buf_free(&cast->unfinished);
    buf_free(&cast->lines);
    free(cast);
}
