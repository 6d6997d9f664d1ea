// What a runner sends, through the real link and the readers of its reports.
#include "gateway/sandbox/link.h"
#include "gateway/sandbox/report.h"
#include "gateway/tools/app/certificate.h"
#include "gateway/tools/app/net_hints.h"
#include "gateway/tools/app/usage.h"
#include "gateway/tools/jobs/job_output.h"
#include "tests/fuzz/fuzz.h"

static struct transport_hooks stream;
static struct op *the_link, *requests[2];

static void open_nothing(void *context, struct op **slot, const char *container_id,
                         const struct transport_hooks *hooks) {
    stream = *hooks;
}

static void send_nothing(struct op *op, const void *data, size_t length) {
}

static size_t no_backlog(struct op *op) {
    return 0;
}

static const struct transport transport = { open_nothing, send_nothing, no_backlog };

static void on_reply(void *owner, const struct link_reply *reply, const struct error *err) {
    auto_json *result = json_new_object();
    report_state(reply->fields, result);
    job_output_report(reply->fields, &(struct output_form){ { 0, 5 }, .as_base64 = owner }, result);
    job_output_report(reply->fields,
                      &(struct output_form){ .is_plain = true, .has_tail = owner, .room = 20 },
                      result);
    json_set(result, "listeners", report_listeners(reply->fields));
    json_set(result, "usage", usage_read(reply->fields, NULL));
    certificate_describe(result, wire_get(reply->fields, TAG_CERTIFICATE), "localhost", 0);
    auto_free char *hint = net_hints_for_probe(result, CAUSE_OTHER, json_get(result, "listeners"));
    json_set_text(result, "hint", err ? err->text : hint);
    fuzz_check_answer(result);
}

static void on_ready(void *owner, struct wire_view hello) {
    link_request(the_link, &requests[0], WIRE_JOB, &(struct wire_out){ 0 }, 0, on_reply, NULL);
    link_request(the_link, &requests[1], WIRE_JOB, &(struct wire_out){ 0 }, 0, on_reply, requests);
}

static void on_closed(void *owner, enum link_end how, const struct error *err) {
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    auto_buf output = { 0 };
    link_open(&transport, NULL, &the_link, "sandbox", 5,
              &(struct link_hooks){ .ready = on_ready, .closed = on_closed });
    buf_add(&output, data, size);
    stream.received(stream.owner, &output);
    op_cancel(&requests[0]);
    op_cancel(&requests[1]);
    op_cancel(&the_link);
    return 0;
}
