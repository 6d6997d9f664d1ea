#include <fcntl.h>
#include <unistd.h>

#include "base/outlet.h"
#include "tests/unit/unit.h"

TEST(outlet_drops_whole_lines_once_its_reader_is_far_behind) {
    static const char line[] = "a line whose length divides no pipe's size\n";
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    struct outlet outlet;
    outlet_open(&outlet, ends[1]);
    size_t counts[OUTLET_DROPPED + 1] = { 0 };
    for (int i = 0; i < 10000; i++)
        counts[outlet_write(&outlet, line)]++;
    assert_true(counts[OUTLET_WRITTEN] && counts[OUTLET_QUEUED] && counts[OUTLET_DROPPED]);

    size_t lines = 0;
    auto_buf received = { 0 };
    char piece[4096];
    for (ssize_t got; (got = read(ends[0], piece, sizeof piece)) > 0;
         ev_run(EV_DEFAULT, EVRUN_NOWAIT))
        buf_add(&received, piece, (size_t)got);
    for (size_t at = 0; at < received.length; at += strlen(line), lines++)
        assert_memory_equal(received.data + at, line, strlen(line));
    assert_int_equal(lines, counts[OUTLET_WRITTEN] + counts[OUTLET_QUEUED]);
    outlet_close(&outlet);
    close(ends[0]);
    close(ends[1]);
}
