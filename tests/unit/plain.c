#include "gateway/filter/plain.h"

#include <stdlib.h>
#include <string.h>

#include "gateway/filter/fit.h"
#include "tests/unit/unit.h"

static const char *const screens[][3] = {
    { "colours", "\033[1;31mERROR\033[39m [Db]", "ERROR [Db]" },
    { "frames", "\r\033[2K1/2\r\033[2K2/2\ndone", "2/2\ndone" },
    { "frames by column", "\033[1G-\033[0K\033[1G|\n", "|\n" },
    { "a last frame", "50%\r100%\r", "100%" },
    { "CRLF", "a\r\nb\r\r\n", "a\r\nb\r\n" },
    { "a title", "\033]0;title\aa\033]8;;http://x\033\\b", "ab" },
    { "a title with no end", "\033]0;title\nnext", "\nnext" },
    { "a character set", "\033(Ba", "a" },
    { "backspaces", "a\n\bé\b/\b-", "a\n-" },
    { "a cut sequence", "a\033[3", "a" },
};

EACH_ROW(screens) {
    auto_buf plain = { 0 };
    plain_add(&plain, (*row)[1], strlen((*row)[1]));
    assert_string_equal(buf_text(&plain), (*row)[2]);
}

TEST(what_fits_weighs_no_more_than_the_room) {
    static const char *const parts[] = { "a", "\n", "\r",   "\033[31m", "\001",
                                         "é", "𝄞",  "\xFF", "word " };
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        auto_buf text = { 0 };
        for (int count = 1 + rand_r(&seed) % 40; count--;)
            buf_add_text(&text, parts[(size_t)rand_r(&seed) % COUNT(parts)]);
        struct fit all = { text.data, text.length, round % 2 };
        size_t room = (size_t)rand_r(&seed) % 60, start = fit_start(all, room),
               end = fit_end(all, room);
        assert_in_range(fit_weigh((struct fit){ text.data, start, all.is_plain }), 0, room);
        assert_in_range(fit_weigh((struct fit){ text.data + text.length - end, end, all.is_plain }),
                        0, room);
        assert_int_equal(start == text.length, fit_weigh(all) <= room);
    }
}
