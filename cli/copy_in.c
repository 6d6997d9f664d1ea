// From this machine into a sandbox. As with sandbox_write_file, a file that exists keeps its owner
// and mode, and what is new takes its folder's owner, so that a non-root app can still use it.
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"
#include "cli/copy.h"

// Its parameters are the target, the file's name, its size and its mode.
static const char receive_file[] =
    "to=$1\n"
    "[ ! -d \"$to\" ] || to=$to/$2\n"
    "case $to in */) echo \"$to is not a folder\" >&2; exit 1; esac\n"
    "[ ! -L \"$to\" ] || to=$(readlink -f \"$to\")\n"
    "[ ! -e \"$to\" ] || [ -f \"$to\" ] || { echo \"$to is not a regular file\" >&2; exit 1; }\n"
    "folder=${to%/*}/; mkdir -p \"$folder\"\n"
    "like=$to; mode=$(stat -c %a \"$to\" 2>/dev/null) || { like=$folder; mode=$4; }\n"
    "part=$(mktemp \"$folder.sidebox-XXXXXX\" 2>/dev/null || mktemp)\n"
    "trap 'rm -f \"$part\"' EXIT; trap 'exit 1' TERM\n"
    "cat >\"$part\"\n"
    "[ -z \"$3\" ] || [ \"$(stat -c %s \"$part\")\" -ge \"$3\" ] || { echo 'the file came short' "
    ">&2; exit 1; }\n"
    "owned=false; ! chown \"$(stat -c %u:%g \"$like\")\" \"$part\" 2>/dev/null || owned=true\n"
    "chmod \"$mode\" \"$part\"\n"
    // A single-file mount cannot be replaced, only written.
    "{ { $owned || [ ! -e \"$to\" ]; } && mv -f \"$part\" \"$to\" 2>/dev/null; } || cat \"$part\" "
    ">\"$to\"\n";

// Its parameters are the target and the folder's name. The archive is unpacked aside, so that a
// cut one changes nothing.
static const char receive_folder[] =
    "to=$1\n"
    "[ ! -d \"$to\" ] || to=$to/$2\n"
    "like=$to; [ -d \"$to\" ] || { like=$(dirname \"$to\"); mkdir -p \"$like\"; }\n"
    "owner=$(stat -c %u:%g \"$like\")\n"
    "part=$(mktemp -d \"$like/.sidebox-XXXXXX\")\n"
    "trap 'rm -rf \"$part\"' EXIT; trap 'exit 1' TERM\n"
    "tar -xof - -C \"$part\"; cat >/dev/null\n"
    "chown -hR \"$owner\" \"$part\" 2>/dev/null || true\n"
    "[ -e \"$to\" ] || { mv \"$part\" \"$to\"; exit; }\n"
    "find \"$part\" -mindepth 1 -maxdepth 1 -exec sh -c 'cp -af \"$@\" \"$0/\"' \"$to\" {} +\n";

static void on_sent(void *owner, size_t length) {
    progress_add(owner, (int64_t)length);
}

static int64_t archive_size; // nftw has no parameter for it

static int count_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    archive_size += 512 + (kind == FTW_F ? status->st_size : 0);
    return 0;
}

static int send_folder(struct copy *copy, const char *name, struct error *err) {
    struct local_tar tar;
    if (copy->progress.is_shown)
        nftw(copy->local, count_entry, 16, FTW_PHYS);
    copy->progress.total = archive_size;
    if (copy_start_tar(&tar, WORDS("tar", "-cf", "-", "-C", copy->local, "."), STDOUT_FILENO, err) <
        0)
        return -1;
    int result = copy_run_script(
        copy, receive_folder, WORDS(copy->remote, name),
        (struct attachment){ .input = tar.pipe, .sent = on_sent, .owner = &copy->progress }, err);
    if (!copy_end_tar(&tar) && result == 0)
        return error_set(err, ERR_UNAVAILABLE,
                         "not all of %s could be read, so the copy lacks something", copy->local);
    return result;
}

int copy_in(struct copy *copy, struct error *err) {
    auto_fd fd = open(copy->local, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(err, ERR_INVALID, "cannot read %s: %s", copy->local, strerror(errno));
    auto_free char *name = copy_name_of(copy->local);
    if (S_ISDIR(status.st_mode))
        return send_folder(copy, name, err);
    copy->progress.total = status.st_size;
    auto_free char *mode = xformat("%o", status.st_mode & 0777);
    struct units_text size = units_format_count(status.st_size);
    return copy_run_script(
        copy, receive_file, WORDS(copy->remote, name, size.text, mode),
        (struct attachment){ .input = fd, .sent = on_sent, .owner = &copy->progress }, err);
}
