#include <unistd.h>

#include "common/blake2b.h"
#include "runner/jobs/oom.h"
#include "runner/jobs/output.h"
#include "tests/unit/unit.h"

static const struct {
    const char *name, *text;
    int kills;
} counters[] = {
    { "cgroup v1", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n", 3 },
    { "cgroup v2", "low 0\nhigh 0\nmax 9\noom 5\noom_kill 4\noom_group_kill 1\n", 4 },
    { "an old kernel", "oom_kill_disable 1\nunder_oom 0\n", 0 },
};

EACH_ROW(counters) {
    assert_int_equal(oom_parse(row->text), row->kills);
}

static void assert_is_from(struct wire_view bytes, uint64_t offset) {
    for (size_t i = 0; i < bytes.length; i++)
        assert_int_equal(bytes.data[i], (offset + i) % 127);
}

static void write_some(struct output *output, const int ends[2]) {
    char piece[60000];
    size_t length = 1 + (size_t)lrand48() % sizeof piece;
    for (size_t i = 0; i < length; i++)
        piece[i] = (char)((output->total + i) % 127);
    assert_int_equal(write(ends[1], piece, length), length);
    for (uint64_t end = output->total + length; output->total < end;)
        assert_true(output_read(output, ends[0], SIZE_MAX) > 0);
}

TEST(output_is_reported_from_where_it_says) {
    struct output output = { 0 };
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    srand48(3);
    for (int round = 0; round < 200; round++) {
        write_some(&output, ends);
        uint64_t asked = (uint64_t)lrand48() % MAX(output.total, 1);
        auto_wire out = { 0 };
        output_report(&output, asked, 50000, round % 2, &out);
        struct wire_view report = wire_written(&out), data = wire_get(report, TAG_DATA),
                         tail = wire_get(report, TAG_TAIL);
        uint64_t offset = (uint64_t)wire_number(report, TAG_OFFSET);
        assert_true(offset == asked ||
                    (asked >= OUTPUT_HEAD && offset == output.total - OUTPUT_RING));
        assert_in_range(data.length + tail.length, 1, 50000);
        assert_is_from(data, offset);
        assert_is_from(tail, output.total - tail.length);
    }
    output_free(&output);
    close(ends[0]);
    close(ends[1]);
}

// Of the bytes 0, 1, 2 and so on, modulo 251, by Python's hashlib.
static const struct {
    const char *name;
    size_t length;
    const char *hex;
} digests[] = {
    { "0 bytes", 0, "0e5751c026e543b2e8ab2eb06099daa1d1e5df47778f7787faab45cdf12fe3a8" },
    { "3 bytes", 3, "3d8c3d594928271f44aad7a04b177154806867bcf918e1549c0bc16f9da2b09b" },
    { "128 bytes", 128, "c3582f71ebb2be66fa5dd750f80baae97554f3b015663c8be377cfcb2488c1d1" },
    { "129 bytes", 129, "f7f3c46ba2564ff4c4c162da1f5b605f9f1c4aa6a20652a9f9a337c1a2f5b9c9" },
    { "1000 bytes", 1000, "b372d0608f720c8c3dd41e9c8eecb10143b41abe520b616607e754bf79c08331" },
};

EACH_ROW(digests) {
    struct blake2b hash;
    unsigned char digest[BLAKE2B_SIZE];
    char hex[2 * BLAKE2B_SIZE + 1];
    blake2b_begin(&hash);
    for (size_t i = 0; i < row->length; i++)
        blake2b_add(&hash, &(unsigned char){ (unsigned char)(i % 251) }, 1);
    blake2b_end(&hash, digest);
    blake2b_format(digest, hex);
    assert_string_equal(hex, row->hex);
}
