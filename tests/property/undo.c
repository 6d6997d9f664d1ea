// `undo FOLDER FIRST_SEED COUNT`: for each seed a random tree is edited under a journal, sealed and
// restored, and must then be as it was. The tree and the spool each have a small disk of their own,
// which is nearly full at random moments. Needs root, for those disks.
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "runner/journal/seal.h"
#include "runner/undo/restore.h"
#include "tests/property/tree.h"

enum { PAGE = 4096 };

static uint64_t seed;
static char top[PATH_MAX];
static struct { int undone, redone, refused, resumed, incomplete; } counts;

static void require(bool holds, const char *what) {
    if (holds)
        return;
    printf("seed %" PRIu64 ": %s\n", seed, what);
    exit(1);
}

static void require_tree(const char *wanted, const char *what) {
    auto_free char *found = tree_describe(top);
    if (!text_is(found, wanted))
        printf("wanted:\n%sfound:\n%s", wanted, found);
    require(text_is(found, wanted), what);
}

static void mount_disk(const char *name) {
    umount2(name, MNT_DETACH);
    mkdir(name, 0700);
    require(mount("none", name, "tmpfs", 0, "size=2m") == 0, "cannot mount a disk");
}

// Leaves a disk only a few pages, so that a later write meets ENOSPC.
static void fill(const char *filler) {
    struct statvfs disk;
    auto_fd fd = open(filler, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    require(fstatvfs(fd, &disk) == 0, "cannot fill a disk");
    fallocate(fd, 0, 0, ((off_t)disk.f_bavail - chance(12)) * PAGE);
}

static void make_room(void) {
    unlink("volume/filler");
    unlink("spool/filler");
}

// The journal borrows `request`.
static void open_journal(struct journal *journal, struct wire_out *request, bool is_required) {
    static unsigned number;
    auto_free char *id = xformat("%016x", ++number);
    size_t record = wire_open(request, TAG_RECORD);
    wire_put_text(request, TAG_CHANGE, id);
    wire_put_text(request, TAG_ROOT, top);
    wire_put_number(request, TAG_REQUIRED, is_required);
    wire_close(request, record);
    require(journal_open(journal, wire_written(request)), "the journal does not open");
}

static struct sealed record_edits(void) {
    auto_wire request = { 0 };
    struct journal journal;
    bool is_required = chance(4);
    open_journal(&journal, &request, is_required);
    for (unsigned left = 1 + chance(12); left > 0; left--) {
        if (!chance(25))
            fill("spool/filler");
        tree_edit(top, &journal);
    }
    struct sealed sealed = seal_journal(&journal);
    require(!is_required || !sealed.gap, "a write that could not be recorded was let through");
    return sealed;
}

static int restore(const char *id, struct sealed *own, struct problem *problem) {
    auto_free char *manifest_path = xformat("spool/%s" SPOOL_MANIFEST, id);
    auto_fd data = openat(spool_folder(), spool_name(id, SPOOL_DATA).text, O_RDONLY);
    auto_buf bytes = { 0 };
    auto_manifest change = { 0 };
    auto_wire request = { 0 };
    struct journal journal;
    require(file_read(manifest_path, CHANGE_MAX_MANIFEST, &bytes, &(struct error){ 0 }) == 0 &&
                manifest_read(&change, (struct wire_view){ bytes.data, bytes.length }),
            "the manifest cannot be read");
    open_journal(&journal, &request, false);
    auto_wire report = { 0 };
    int result =
        restore_run(&(struct restore_request){ &change, data, false, &journal }, &report, problem);
    auto_free char *conflict = wire_text(wire_get(wire_written(&report), TAG_CONFLICT), TAG_TEXT);
    require(!*conflict, conflict);
    *own = seal_journal(&journal);
    return result;
}

static void check_undo(const char *id, const char *before) {
    auto_free char *after = tree_describe(top);
    struct sealed undo, redo;
    struct problem problem;
    if (!chance(3))
        fill("volume/filler");
    bool is_cut_short = restore(id, &undo, &problem) < 0;
    make_room();
    require(!is_cut_short || (problem.cause == ENOSPC && restore(id, &undo, &problem) == 0),
            problem.text);
    require_tree(before, "the undo did not give the tree back");
    counts.undone++;
    counts.resumed += is_cut_short;
    if (is_cut_short || !*undo.id)
        return;
    require(restore(undo.id, &redo, &problem) == 0, problem.text);
    require_tree(after, "undoing the undo did not give the change back");
    counts.redone++;
}

static void check_seed(void) {
    struct journal none = { .log = -1, .data = -1 };
    chance_seed(seed);
    mount_disk("volume");
    mount_disk("spool");
    require(mkdir(top, 0755) == 0 && spool_open("spool") >= 0, "cannot make the folders");
    for (int i = 0; i < 40; i++)
        tree_edit(top, &none);
    auto_free char *before = tree_describe(top);
    struct sealed sealed = record_edits();
    make_room();
    counts.refused += sealed.refusal.count > 0;
    if (sealed.gap)
        counts.incomplete++;
    else if (*sealed.id)
        check_undo(sealed.id, before);
    else
        require_tree(before, "the tree changed, and nothing says so");
}

int main(int argc, char **argv) {
    require(argc == 4 && chdir(argv[1]) == 0 && unshare(CLONE_NEWNS) == 0 &&
                mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0,
            "usage, as root: undo FOLDER FIRST_SEED COUNT");
    signal(SIGIO, SIG_IGN);
    snprintf(top, sizeof top, "%s/volume/tree", argv[1]);
    uint64_t first = strtoull(argv[2], NULL, 10), end = first + strtoull(argv[3], NULL, 10);
    for (seed = first; seed < end; seed++)
        check_seed();
    printf("{\"undone\":%d,\"redone\":%d,\"refused\":%d,\"resumed\":%d,\"incomplete\":%d}\n",
           counts.undone, counts.redone, counts.refused, counts.resumed, counts.incomplete);
    return 0;
}
