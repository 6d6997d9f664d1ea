#include "reconcile/vm_report.h"

#include "base/text.h"
#include "common/wire/frame.h"
#include "common/wire/vm.h"
#include "docker/archive.h"
#include "docker/inspect.h"

struct reading {
    struct op op;
    struct op *request;
    vm_report_done *done;
    void *owner;
};

static void reading_free(struct op *op) {
    struct reading *reading = CONTAINER_OF(op, struct reading, op);
    op_cancel(&reading->request);
    free(reading);
}

// Its lines become one.
static char *printable(struct wire_view fields, enum wire_tag tag) {
    auto_free char *text = wire_text(fields, tag);
    struct buf joined = { 0 };
    for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));)
        if (*line)
            buf_join(&joined, " | ", text_make_printable(line));
    return joined.length ? buf_take(&joined) : NULL;
}

static void on_read(void *owner, const struct archive_content *content, const struct error *err) {
    struct reading *reading = owner;
    struct wire_view fields = { 0 };
    if (content && content->type == TAR_FILE)
        fields =
            (struct wire_view){ content->bytes->data, MIN(content->bytes->length, VM_MAX_REPORT) };
    struct wire_view kind = wire_get(fields, TAG_KIND);
    auto_free char *why_no_kvm = printable(fields, TAG_CAUSE);
    auto_free char *failure = printable(fields, TAG_TEXT);
    auto_free char *console = printable(fields, TAG_DATA);
    op_end(&reading->op);
    reading->done(reading->owner, &(struct vm_report){ wire_number(fields, TAG_RUNNING),
                                                       wire_is(kind, "kvm")   ? "kvm"
                                                       : wire_is(kind, "tcg") ? "tcg"
                                                                              : NULL,
                                                       why_no_kvm, failure, console });
    op_free(&reading->op);
}

void vm_report_read(struct docker *docker, struct op **slot, json_object *sandbox,
                    vm_report_done *done, void *owner) {
    struct reading *reading = xalloc(sizeof *reading);
    *reading = (struct reading){ .done = done, .owner = owner };
    op_begin(&reading->op, slot, reading_free);
    archive_read(docker, &reading->request, "", container_id(sandbox), VM_PATH_REPORT,
                 VM_MAX_REPORT, on_read, reading);
}
