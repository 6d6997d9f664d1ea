#include "gateway/tools/files/preview.h"

#include "gateway/tools/report.h"

#define NOT_SHOWN "# it is binary, or over 1 MiB, so no diff is shown\n"

static void on_compared(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    const char *hunks = json_get_text_or(json_at(rows, 0), "hunks", NOT_SHOWN);
    json_set_format(call->result, "diff", "%s%s", json_get_text(call->result, "diff"),
                    *hunks ? hunks : "# its content stays the same\n");
    if (!call_failed(call, err))
        call_succeed(call);
}

static void on_previewed(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    auto_free char *path = wire_text(reply->fields, TAG_PATH);
    bool exists = wire_has(reply->fields, TAG_KIND);
    json_set_text(call->result, "path", path);
    text_make_printable(path);
    json_set_format(call->result, "diff", "--- %s%s\n+++ b%s\n", exists ? "a" : "",
                    exists ? path : "/dev/null", path);
    report_text(call->result, "proof", reply->fields, TAG_PROOF);
    if (!json_get_text(call->result, "proof"))
        call_refuse(call, ERR_UNAVAILABLE,
                    "the sandbox gave no account of the file; call sandbox_reset");
    else if (!wire_has(reply->fields, TAG_DATA))
        on_compared(call, NULL, NULL);
    else
        store_ask(call->services.ledger->store, &call->step, "SELECT diff(?, ?) AS hunks",
                  VALUES(value_bytes(wire_get(reply->fields, TAG_OLD_DATA)),
                         value_bytes(wire_get(reply->fields, TAG_DATA))),
                  on_compared, call);
}

void preview_start(struct call *call, struct wire_out *fields, double seconds) {
    wire_put_number(fields, TAG_PREVIEW, true);
    call_ask(call, WIRE_WRITE, fields, seconds, on_previewed);
}
