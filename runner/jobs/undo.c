#include "runner/jobs/undo.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/files/lock.h"
#include "common/files/replace.h"
#include "runner/app/app.h"
#include "runner/undo/foresight.h"

enum { READ_AT_ONCE = 256 * 1024 };

struct received {
    struct wire_out manifest;
    int data;
    bool is_whole;
};

static int take_frame(struct received *received, const struct wire_frame *frame) {
    struct wire_view data = wire_get(frame->fields, TAG_DATA);
    received->is_whole = frame->type == WIRE_END;
    if (frame->type == WIRE_ENTRY && received->manifest.length < 2 * (size_t)CHANGE_MAX_MANIFEST)
        wire_append(&received->manifest, data.data, data.length);
    if (frame->type != WIRE_CONTENT)
        return 0;
    return lseek(received->data, wire_number(frame->fields, TAG_OFFSET), SEEK_SET) < 0
               ? -1
               : descriptor_write(received->data, data.data, data.length);
}

static int receive(struct received *received, struct problem *problem) {
    auto_wire input = { 0 };
    for (ssize_t got = 1; got > 0;) {
        got = read(STDIN_FILENO, wire_extend(&input, READ_AT_ONCE), READ_AT_ONCE);
        input.length -= READ_AT_ONCE - (got > 0 ? (size_t)got : 0);
        struct wire_frame frame;
        size_t taken = 0;
        for (long size; (size = wire_read_frame(input.data + taken, input.length - taken,
                                                WIRE_MAX_REQUEST, &frame)) > 0;
             taken += (size_t)size)
            if (take_frame(received, &frame) < 0)
                return problem_from_errno(problem, "store", "the copies to restore");
        memmove(input.data, input.data + taken, input.length -= taken);
    }
    return received->is_whole
               ? 0
               : problem_set(problem, PROBLEM_FAILED,
                             "the change did not arrive whole, so nothing was undone");
}

// It has no name, so it goes with us. With a full disk a small change still fits in memory.
static int open_scratch(struct wire_view request) {
    enum { SMALL = 16 << 20 };
    if (wire_number(request, TAG_SIZE) <= SMALL)
        return memfd_create("copies", MFD_CLOEXEC);
    struct spool_name name = spool_name(replace_hidden_name().text + strlen(".sidebox-"), ".undo");
    int fd = openat(spool_folder(), name.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    unlinkat(spool_folder(), name.text, 0);
    return fd;
}

// The gateway reads the report as the job's output.
static int restore_and_report(struct wire_view request, const struct manifest *change, int data,
                              struct journal *journal, struct problem *problem) {
    struct restore_request restore = { change, data, wire_number(request, TAG_FORCE), journal,
                                       wire_has(request, TAG_PREVIEW) };
    auto_wire report = { 0 };
    if (restore.is_dry)
        foresight_write(&restore, &report);
    else if (wire_has(request, TAG_PROOF) && !foresight_holds(change, wire_get(request, TAG_PROOF)))
        return problem_set(problem, PROBLEM_CONFLICT,
                           "the files have changed since approval was asked for, so nothing was "
                           "undone. Look at them, and ask again");
    if (restore_run(&restore, &report, problem) < 0)
        return -1;
    struct wire_view written = wire_written(&report);
    journal->manifest.completes_undo = wire_has(written, TAG_SIZE) &&
                                       !wire_number(written, TAG_PARTIAL) &&
                                       !wire_number(request, TAG_PARTIAL);
    return descriptor_write(STDOUT_FILENO, report.data, report.length) < 0
               ? problem_from_errno(problem, "report", "the undo")
               : 0;
}

int undo_run(struct wire_view request, struct journal *journal, struct problem *problem) {
    struct received received = { .data = open_scratch(request) };
    auto_manifest change = { 0 };
    int result = receive(&received, problem);
    if (result == 0 && !manifest_read(&change, wire_written(&received.manifest)))
        result =
            problem_set(problem, PROBLEM_FAILED, "the change is damaged, so nothing was undone");
    if (result == 0 && (lock_sandbox(problem) < 0 || app_enter_if_asked(request, problem) < 0))
        result = -1;
    if (result == 0)
        result = restore_and_report(request, &change, received.data, journal, problem);
    wire_free(&received.manifest);
    descriptor_close(&received.data);
    return result;
}
