// From this machine into a sandbox.
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"
#include "cli/cp/copy.h"
#include "cli/interrupt.h"
#include "files/descriptor.h"

static void on_sent(void *owner, size_t length) {
    progress_add(owner, (int64_t)length);
}

static int64_t archive_size; // nftw has no parameter for it

static int count_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    archive_size += 512 + (kind == FTW_F ? status->st_size : 0);
    return 0;
}

static int send_folder(struct copy *copy, const char *name, struct error *err) {
    struct helper tar;
    if (copy->progress.is_shown)
        nftw(copy->local, count_entry, 16, FTW_PHYS);
    copy->progress.total = archive_size;
    auto_strings command = { 0 };
    strings_add_all(&command, WORDS("sh", "-c", copy_packer, "sidebox", copy->local));
    for (size_t i = 0; i < copy->exclusions.count; i++)
        strings_add(&command, copy->exclusions.items[i]);
    if (copy_start_helper(&tar, (const char *const *)command.items, STDOUT_FILENO, err) < 0)
        return -1;
    int result = copy_run_script(
        copy, copy_receiver, WORDS(copy->token, copy->remote, name, "folder"),
        (struct attachment){ .input = tar.pipe, .sent = on_sent, .owner = &copy->progress }, err);
    copy_end_helper(&tar); // if it failed, so has the receiver
    // An interrupted job is killed after 2 s, which is too soon to remove many files.
    if (result < 0 && interrupt_signal())
        copy_run_script(copy, copy_receiver, WORDS(copy->token, copy->remote, name, "tidy"),
                        (struct attachment){ .input = -1 }, err);
    return result;
}

int copy_in(struct copy *copy, struct error *err) {
    auto_fd fd = open(copy->local, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(err, ERR_INVALID, "cannot read %s: %s", copy->local, strerror(errno));
    auto_free char *name = copy->is_exact ? xstrdup("") : copy_name_of(copy->local);
    if (!copy->is_exact && text_ends(copy->typed, "/"))
        xreplace(&copy->remote, xformat("%s/", copy->remote));
    if (S_ISDIR(status.st_mode))
        return send_folder(copy, name, err);
    copy->progress.total = status.st_size;
    auto_free char *mode = xformat("%o", status.st_mode & 0777);
    struct units_text size = units_format_count(status.st_size);
    return copy_run_script(
        copy, copy_receiver, WORDS(copy->token, copy->remote, name, "file", size.text, mode),
        (struct attachment){ .input = fd, .sent = on_sent, .owner = &copy->progress }, err);
}
