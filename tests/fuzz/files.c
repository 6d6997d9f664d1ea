// The write path, in a real folder. READ and WRITE frames go to the runner's tasks, with their
// paths put below that folder, and all other frames are a bundle that is unpacked there.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "common/files/pack.h"
#include "common/files/unpack.h"
#include "runner/tasks/files.h"
#include "tests/fuzz/fuzz.h"

// NOLINTBEGIN(*reserved-identifier,cert-dcl*): the linker's name for a replaced function
int __wrap_lock_sandbox(struct problem *problem);
int __wrap_lock_sandbox(struct problem *problem) {
    return 0;
}
// NOLINTEND(*reserved-identifier,cert-dcl*)

static void run_task(const char *root, const struct wire_frame *frame) {
    auto_free char *below = wire_text(frame->fields, TAG_PATH);
    auto_free char *path = xformat("%s/%s", root, below);
    auto_wire request = { 0 };
    auto_wire reply = { 0 };
    struct problem problem;
    wire_put_text(&request, TAG_ROOT, root);
    wire_put_text(&request, TAG_PATH, path);
    wire_append(&request, frame->fields.data, frame->fields.length);
    (frame->type == WIRE_READ ? files_read : files_write)(wire_written(&request), &reply, &problem);
}

static void run_frames(const char *root, const char *data, size_t size) {
    struct problem problem;
    struct wire_frame frame;
    auto_unpack unpack;
    unpack_open(&unpack, &(struct unpack_request){ { root, strlen(root), "write" }, "copy" });
    for (long used; (used = wire_read_frame(data, size, WIRE_MAX_REQUEST, &frame)) > 0;
         data += used, size -= (size_t)used) {
        if (frame.type == WIRE_READ || frame.type == WIRE_WRITE)
            run_task(root, &frame);
        else if (unpack_feed(&unpack, data, (size_t)used, &problem) < 0 ||
                 (unpack.is_whole && unpack_finish(&unpack, &problem) < 0))
            break;
    }
}

static int check_sibling(struct place *child, void *context, struct problem *problem) {
    assert(text_is(child->name, "root"));
    return 0;
}

static int check_entry(struct place *child, void *context, struct problem *problem) {
    assert(!text_starts(child->name, ".sidebox-") ||
           strlen(child->name) != strlen(".sidebox-") + 16);
    return 0;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    char outer[] = "/tmp/sidebox-fuzz-XXXXXX";
    auto_place folder = PLACE_NONE;
    auto_place root = PLACE_NONE;
    struct problem problem;
    if (!mkdtemp(outer) ||
        place_resolve(&folder, &(struct place_request){ outer, .verb = "use" }, &problem) < 0 ||
        place_child(&root, &folder, "root") < 0 || place_make_folder(&root, 0700) < 0)
        abort();
    run_frames(root.path, data, size);
    auto_fd nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    pack_write(&root, nowhere, &problem);
    place_each_child(&folder, check_sibling, NULL, &problem);
    place_each_child(&root, check_entry, NULL, &problem);
    place_remove(&folder);
    return 0;
}
