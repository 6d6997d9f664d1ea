#include "cli/client/in.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/utf8.h"
#include "common/files/pack.h"
#include "gateway/api/routes.h"

static void on_sent(void *owner, size_t length) {
    progress_add(owner, (int64_t)length);
}

// A failure travels in the bundle, so the other side discards the rest and sends us the reason.
static _Noreturn void pack_and_exit(const struct place *source, int fd) {
    struct problem problem;
    struct wire_out frame = { 0 };
    if (pack_write(source, fd, &problem) < 0) {
        problem_write(&problem, &frame, 0);
        descriptor_write(fd, frame.data, frame.length);
    }
    _exit(0);
}

// Reading files can block, so a child does it. Gives its output.
static int start_packing(const struct place *source) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fcntl(ends[0], F_SETPIPE_SZ, 1 << 20);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); // it may be waiting for a pipe that never ends
        close(ends[0]);
        pack_and_exit(source, ends[1]);
    }
    descriptor_close(&ends[1]);
    if (child < 0)
        descriptor_close(&ends[0]);
    return ends[0];
}

// The system follows the links, since no path leads to a pipe such as /dev/stdin.
static int open_source(struct place *source, const char *path, struct error *err) {
    snprintf(source->path, sizeof source->path, "%s", path);
    source->file = open(path, O_PATH | O_CLOEXEC);
    if (source->file < 0 || fstat(source->file, &source->status) < 0 || access(path, R_OK) < 0)
        return error_set(err, ERR_INVALID, "cannot read %s: %s", path, strerror(errno));
    return 0;
}

int copy_in(struct copy *copy, struct error *err) {
    auto_place source = PLACE_NONE;
    auto_free char *name = copy_name_of(copy->local);
    if (open_source(&source, copy->local, err) < 0)
        return -1;
    if (!utf8_is_valid(name, strlen(name)))
        return error_set(err, ERR_INVALID, "the name is not UTF-8; copy the folder that holds it");
    if (copy->progress.is_shown)
        copy->progress.total = pack_estimate(&source);
    auto_fd bundle = start_packing(&source);
    if (bundle < 0)
        return error_set(err, ERR_UNAVAILABLE, "cannot start the copy: %s", strerror(errno));
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "name", name);
    return copy_attach(copy,
                       &(struct attachment){ ROUTE_COPY_IN, arguments, bundle, .sent = on_sent,
                                             .owner = &copy->progress },
                       err);
}
