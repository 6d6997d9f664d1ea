// The gateway's side of the wire, against what a runner of the first release sent.
#include "base/file.h"
#include "gateway/tools/jobs/job_output.h"
#include "gateway/tools/report.h"
#include "tests/unit/unit.h"
#include "wire/features.h"

static struct wire_frame next_frame(struct buf *stream) {
    struct wire_frame frame;
    long size = wire_read_frame(stream->data, stream->length, WIRE_MAX_REQUEST, &frame);
    assert_true(size > 0);
    stream->data += size;
    stream->length -= (size_t)size;
    return frame;
}

TEST(golden_replies_are_read) {
    auto_buf file = { 0 };
    struct error err;
    assert_int_equal(file_read("tests/golden/wire-1/replies", 1 << 20, &file, &err), 0);
    struct buf rest = file;
    struct wire_frame hello = next_frame(&rest), report = next_frame(&rest);
    assert_int_equal(hello.type, WIRE_HELLO);
    assert_int_equal(wire_number(hello.fields, TAG_PROTOCOL), WIRE_VERSION);
    assert_int_equal(features_read_hello(hello.fields), 0);
    auto_json *result = json_new_object();
    report_state(report.fields, result);
    job_output_report(report.fields, &(struct output_form){ 0 }, result);
    assert_int_equal(json_get_int(result, "exit_code"), 3);
    assert_string_equal(json_get_text(result, "stdout"), "input");
    assert_string_equal(json_get_text(result, "stderr"), "b 7 /tmp\n");
}

TEST(golden_requests_need_no_feature) {
    auto_buf file = { 0 };
    struct error err;
    assert_int_equal(file_read("tests/golden/wire-1/requests", 1 << 20, &file, &err), 0);
    assert_true(file.length > 0);
    for (struct buf rest = file; rest.length;) {
        struct wire_frame request = next_frame(&rest);
        assert_int_equal(features_needed(request.type, request.fields), 0);
    }
}

static const struct {
    const char *name;
    enum wire_type type;
    enum wire_tag tag;
    unsigned features;
} needs[] = {
    { "a read below a root", WIRE_READ, TAG_ROOT, 0 },
    { "a write below a root", WIRE_WRITE, TAG_ROOT, FEATURE_BIT(FEATURE_SAFE_WRITE) },
    { "a copy", WIRE_PACK, TAG_PATH, FEATURE_BIT(FEATURE_COPY) },
    { "another request's field", WIRE_WRITE, TAG_KILL, FEATURES_UNKNOWN },
    { "no request", WIRE_REPLY, TAG_PATH, FEATURES_UNKNOWN },
};

EACH_ROW(needs) {
    auto_wire fields = { 0 };
    wire_put_text(&fields, row->tag, "value");
    assert_int_equal(features_needed(row->type, wire_written(&fields)), row->features);
}
