// From a sandbox, or an app's image, to this machine. What arrives is not trusted: it chooses no
// path outside the target, no owner and no set-ID bit.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/crypto.h"
#include "cli/cp/copy.h"
#include "cli/interrupt.h"
#include "wire/frame.h"

// Prints a line, "file BYTES MODE" or "folder KILOBYTES". A file's content follows; a folder is
// left to pack.sh.
static const char send_heading[] =
    "set -e\n"
    "[ -e \"$1\" ] || { echo \"$1 does not exist\" >&2; exit 1; }\n"
    "if [ -f \"$1\" ]; then stat -L -c 'file %s %a' \"$1\"; exec cat \"$1\"; fi\n"
    "[ -d \"$1\" ] || { echo \"$1 is neither a file nor a folder\" >&2; exit 1; }\n"
    "echo \"folder $(du -sk \"$1/\" 2>/dev/null | head -n 1 | cut -f1)\"\n";

enum { MAX_HEADING = 100 };

struct arrival {
    struct copy *copy;
    struct buf heading;
    char *target, *partial; // `partial` is NULL unless a file is being written beside the target
    int fd;
    struct helper tar;
};

static int refuse(const struct arrival *arrival, struct error *err) {
    return error_set(err, ERR_UNAVAILABLE, "cannot write %s: %s", arrival->target, strerror(errno));
}

static struct arrival arrival_for(struct copy *copy) {
    struct stat status;
    auto_free char *name = copy_name_of(copy->typed);
    bool goes_inside = stat(copy->local, &status) == 0 && S_ISDIR(status.st_mode);
    return (struct arrival){ copy,
                             .target = goes_inside ? xformat("%s/%s", copy->local, name)
                                                   : xstrdup(copy->local),
                             .fd = -1 };
}

static int open_file(struct arrival *arrival, mode_t mode, struct error *err) {
    struct stat status;
    bool exists = stat(arrival->target, &status) == 0;
    if (text_ends(arrival->target, "/"))
        return error_set(err, ERR_INVALID, "%s is not a folder; make it first", arrival->target);
    if (exists && (!S_ISREG(status.st_mode) || text_is(arrival->target, "/dev/stdout"))) {
        arrival->fd = open(arrival->target, O_WRONLY | O_APPEND | O_CLOEXEC);
        return arrival->fd < 0 ? refuse(arrival, err) : 0;
    }
    char *real = realpath(arrival->target, NULL);
    if (real)
        xreplace(&arrival->target, real);
    const char *slash = strrchr(arrival->target, '/');
    arrival->partial = xformat("%.*s.sidebox-%s", slash ? (int)(slash + 1 - arrival->target) : 0,
                               arrival->target, arrival->copy->token);
    arrival->fd = open(arrival->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0777);
    if (arrival->fd < 0)
        return refuse(arrival, err);
    if (exists) {
        (void)!fchown(arrival->fd, status.st_uid, status.st_gid);
        fchmod(arrival->fd, status.st_mode & 0777);
    }
    return 0;
}

static int open_folder(struct arrival *arrival, struct error *err) {
    auto_free char *target = xformat("%s%s", *arrival->target == '/' ? "" : "./", arrival->target);
    return copy_start_helper(
        &arrival->tar,
        WORDS("sh", "-c", copy_receiver, "sidebox", arrival->copy->token, target, "", "folder"),
        STDIN_FILENO, err);
}

static int open_target(struct arrival *arrival, struct error *err) {
    const char *heading = buf_text(&arrival->heading);
    char *rest;
    int64_t size = strtoll(heading + strcspn(heading, " "), &rest, 10);
    if (text_starts(heading, "folder ")) {
        arrival->copy->progress.total = MIN(MAX(size, 0), INT64_MAX / 1024) * 1024;
        return open_folder(arrival, err);
    }
    if (!text_starts(heading, "file "))
        return error_set(err, ERR_UNAVAILABLE,
                         "the sandbox's answer makes no sense; its image needs stat, cat and tar");
    arrival->copy->progress.total = size;
    return open_file(arrival, (mode_t)strtol(rest, NULL, 8), err);
}

static int store(struct arrival *arrival, const char *data, size_t length, struct error *err) {
    progress_add(&arrival->copy->progress, (int64_t)length);
    return interrupt_write(arrival->tar.pid ? arrival->tar.pipe : arrival->fd, data, length) < 0
               ? refuse(arrival, err)
               : 0;
}

static int on_output(void *owner, const char *data, size_t length, struct error *err) {
    struct arrival *arrival = owner;
    for (; length && arrival->fd < 0 && !arrival->tar.pid; data++, length--) {
        buf_add_char(&arrival->heading, *data);
        if ((*data == '\n' || arrival->heading.length > MAX_HEADING) &&
            open_target(arrival, err) < 0)
            return -1;
    }
    return store(arrival, data, length, err);
}

// Keeps what arrived if `result` is 0, and frees the arrival.
static int conclude(struct arrival *arrival, int result, struct error *err) {
    if (!copy_end_helper(&arrival->tar) && result == 0)
        result =
            error_set(err, ERR_UNAVAILABLE, "not all of it could be put in %s", arrival->target);
    if (arrival->fd >= 0 && close(arrival->fd) < 0 && result == 0)
        result = refuse(arrival, err);
    if (arrival->partial && result == 0 && rename(arrival->partial, arrival->target) < 0)
        result = refuse(arrival, err);
    if (arrival->partial && result != 0)
        unlink(arrival->partial);
    buf_free(&arrival->heading);
    free(arrival->target);
    free(arrival->partial);
    return result;
}

int copy_out(struct copy *copy, struct error *err) {
    struct arrival arrival = arrival_for(copy);
    auto_free char *script = xformat("%s%s", send_heading, copy_packer);
    int result = copy_run_script(
        copy, script, WORDS(copy->remote),
        (struct attachment){ .input = -1, .output = on_output, .owner = &arrival }, err);
    return conclude(&arrival, result, err);
}

// Returns 1 if there is more to read, 0 at the end, or -1.
static int read_page(struct arrival *arrival, struct error *err) {
    struct copy *copy = arrival->copy;
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "app", copy->app);
    json_set_text(arguments, "path", copy->typed);
    json_set_text(arguments, "from", "app");
    json_set_text(arguments, "encoding", "base64");
    json_set_int(arguments, "offset", copy->progress.done);
    json_set_int(arguments, "max_bytes", WIRE_MAX_READ);
    auto_json *page = client_call(copy->client, "sandbox_read_file", arguments, err);
    if (!page)
        return -1;
    const char *content = json_get_text(page, "content");
    if (!content)
        return error_set(
            err, ERR_CONFLICT,
            "%s is a folder of the app's image, from which only single files can be copied. For "
            "the sandbox's folder of that name, use tar through `sidebox exec`",
            copy->typed);
    auto_buf bytes = { 0 };
    crypto_add_decoded(&bytes, content, strlen(content));
    copy->progress.total = json_get_int(page, "size");
    if ((arrival->fd < 0 && open_file(arrival, 0666, err) < 0) ||
        store(arrival, bytes.data, bytes.length, err) < 0)
        return -1;
    if (json_get_bool(page, "truncated") && !bytes.length)
        return error_set(err, ERR_UNAVAILABLE, "the file came too slowly; try again");
    return json_get_bool(page, "truncated");
}

int copy_out_by_reading(struct copy *copy, struct error *err) {
    struct arrival arrival = arrival_for(copy);
    interrupt_catch(NULL);
    int result = read_page(&arrival, err);
    while (result > 0)
        result = read_page(&arrival, err);
    interrupt_release();
    return conclude(&arrival, result, err);
}
