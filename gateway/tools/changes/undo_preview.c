#include "gateway/tools/changes/undo_preview.h"

#include "gateway/sandbox/report.h"
#include "gateway/tools/changes/access.h"

static void add_line(struct buf *head, const char *start, const struct call *call,
                     const char *placed) {
    auto_free char *path = placed ? change_name_as_app(call->session->blueprint, placed) : NULL;
    buf_format(head, "%s%s\n", start, path ? text_make_printable(path) : "");
}

static void add_head(struct buf *head, const struct call *call, const struct change_entry *entry,
                     struct wire_view item) {
    uint32_t mode = (uint32_t)wire_number(item, TAG_MODE);
    const struct file_state *future = &entry->before;
    add_line(head, mode ? "--- a" : "--- /dev/null", call, mode ? entry->path : NULL);
    add_line(head, future->mode ? "+++ b" : "+++ /dev/null", call,
             future->mode ? entry->path : NULL);
    if (entry->moved_to)
        add_line(head, "# it is renamed back from ", call, entry->moved_to);
    else if (entry->origin)
        add_line(head, "# it is renamed back to ", call, entry->origin->path);
    else if (mode && future->mode && !state_same_status(future, &entry->after))
        buf_format(head, "# it gets mode %o and owner %u:%u again\n", future->mode & ALLPERMS,
                   future->uid, future->gid);
    else if (!wire_has(item, TAG_DATA) && !S_ISDIR(mode | future->mode))
        buf_add_text(head, "# its content is large or not kept, and is not shown\n");
}

struct comparing {
    struct op op;
    struct op *step;
    struct call *call;
    json_object *heads; // a { text, is_compared } for each path
};

static void comparing_free(struct op *op) {
    struct comparing *comparing = CONTAINER_OF(op, struct comparing, op);
    op_cancel(&comparing->step);
    json_object_put(comparing->heads);
    free(comparing);
}

static void on_compared(void *owner, json_object *rows, const struct error *err) {
    const struct comparing *comparing = owner;
    struct call *call = comparing->call;
    auto_buf diff = { 0 };
    size_t row = 0;
    json_each (head, comparing->heads) {
        buf_add_text(&diff, json_get_text(head, "text"));
        if (json_get_bool(head, "is_compared"))
            buf_add_text(&diff, json_get_text_or(json_at(rows, row++), "hunks",
                                                 "# it is binary, so no diff is shown\n"));
    }
    json_set_text(call->result, "diff", buf_text(&diff));
    if (!call_failed(call, err))
        call_succeed(call);
}

void undo_preview_finish(struct call *call, const struct manifest *manifest,
                         struct wire_view report) {
    struct transaction *transaction = NULL;
    struct comparing *comparing = xalloc(sizeof *comparing);
    json_object *heads = json_new_array();
    *comparing = (struct comparing){ .call = call, .heads = heads };
    op_begin(&comparing->op, &call->step, comparing_free);
    report_text(call->result, "proof", report, TAG_PROOF);
    wire_each (item, report, TAG_ITEM) {
        auto_free char *path = wire_text(item, TAG_PATH);
        const struct change_entry *entry = manifest_find(manifest, path);
        if (!entry)
            continue;
        auto_buf text = { 0 };
        json_object *head = json_push_object(heads);
        add_head(&text, call, entry, item);
        json_set_text(head, "text", buf_text(&text));
        json_set_bool(head, "is_compared", wire_has(item, TAG_DATA));
        if (wire_has(item, TAG_DATA))
            transaction_add(&transaction, "SELECT diff(?, ?) AS hunks",
                            VALUES(value_bytes(wire_get(item, TAG_OLD_DATA)),
                                   value_bytes(wire_get(item, TAG_DATA))));
    }
    if (wire_number(report, TAG_MORE))
        json_set_format(json_push_object(heads), "text", "# these are the first of %zu paths\n",
                        manifest->count);
    store_run(call->services.ledger->store, &comparing->step, transaction, on_compared, comparing);
}
