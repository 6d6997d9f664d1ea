#include "base/path.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "base/utf8.h"
#include "tests/unit/unit.h"

static const char *const paths[][2] = {
    { "a/./b//", "/work/a/b" }, { "../../..", "/" }, { "/a/../b", "/b" }, { "", "/work" },
    { "...", "/work/..." },
};

EACH_ROW(paths) {
    auto_free char *clean = path_clean("/work", (*row)[0]);
    assert_string_equal(clean, (*row)[1]);
}

static const struct {
    const char *text;
    int64_t time; // -1 if it is refused
} times[] = {
    { "1970-01-01T00:00:01.5Z", 1500000000 },
    { "1970-01-01T00:00:01.000000009Z", 1000000009 },
    { "1970-01-01T02:00:01+02:00", 1000000000 },
    { "0001-01-01T00:00:00Z", 0 },
    { "1970-01-02", 86400 * NANOSECONDS },
    { "1970-13-01T00:00:00Z", -1 },
    { "1970-02-30T00:00:00Z", -1 },
    { "1970-01-01T00:00:01", -1 },
};

EACH_ROW(times) {
    int64_t time;
    assert_int_equal(timestamp_parse(row->text, &time) ? time : -1, row->time);
}

static const char *const bad_json[] = {
    "", "{", "{} x", "{'a':1}", "{\"a\":NaN}", "/* x */ {}", "\"\xff\"", "\"\xed\xa0\x80\""
};

EACH_ROW(bad_json) {
    json_object *value = NULL;
    struct error err;
    assert_int_equal(json_parse(*row, strlen(*row), 100, &value, &err), -1);
}

TEST(repaired_text_is_valid_and_valid_text_is_untouched) {
    srand48(1);
    for (int round = 0; round < 20000; round++) {
        static const char alphabet[] = "a\x00\x80\xbf\xc0\xc3\xe0\xed\xa0\xf0\xf4\x90\xff";
        char data[6];
        for (size_t i = 0; i < sizeof data; i++)
            data[i] = alphabet[(size_t)lrand48() % (sizeof alphabet - 1)];
        auto_buf repaired = { 0 };
        utf8_add_repaired(&repaired, data, sizeof data);
        assert_true(utf8_is_valid(repaired.data, repaired.length));
        assert_int_equal(utf8_is_valid(data, sizeof data), repaired.length == sizeof data);
    }
}

TEST(a_buffer_is_a_queue) {
    auto_buf queue = { 0 };
    size_t added = 0, taken = 0;
    srand48(2);
    for (int round = 0; round < 5000; round++) {
        for (long n = lrand48() % 200; n > 0; n--)
            buf_add_char(&queue, (char)(added++ % 101));
        size_t some = (size_t)lrand48() % (queue.length + 1);
        buf_consume(&queue, some);
        taken += some;
        assert_int_equal(queue.length, added - taken);
        assert_int_equal(*buf_text(&queue), queue.length ? taken % 101 : 0);
    }
}
