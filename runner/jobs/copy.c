#include "runner/jobs/copy.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "common/files/lock.h"
#include "common/files/pack.h"
#include "common/files/unpack.h"
#include "runner/app/app.h"
#include "runner/jobs/undo.h"

static int send_bundle(const struct place_request *request, struct problem *problem) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    auto_place source = PLACE_NONE;
    if (place_resolve(&source, request, problem) < 0)
        return -1;
    if (source.file >= 0 && !place_is(&source, S_IFREG) && !place_is(&source, S_IFDIR))
        return problem_set(problem, PROBLEM_INVALID, "%.250s is neither a file nor a folder",
                           source.path);
    return pack_write(&source, STDOUT_FILENO, problem);
}

// Signals stay blocked. A kill closes stdin, and a bundle that is cut short changes nothing.
static int receive_bundle(const struct place_request *target, struct wire_view request,
                          struct problem *problem) {
    static char piece[BUNDLE_MAX_FRAME], name[PATH_MAX];
    struct wire_view given = wire_get(request, TAG_NAME);
    snprintf(name, sizeof name, "%.*s", (int)given.length, given.data ? given.data : "");
    umask(0);
    auto_unpack unpack;
    unpack_open(&unpack, &(struct unpack_request){ *target, name, { request } });
    for (ssize_t got; (got = read(STDIN_FILENO, piece, sizeof piece)) > 0;)
        if (unpack_feed(&unpack, piece, (size_t)got, problem) < 0)
            return -1;
    return lock_sandbox(problem) < 0 ? -1 : unpack_finish(&unpack, problem);
}

int copy_run(const struct wire_frame *frame, struct journal *journal, struct problem *problem) {
    enum wire_type type = frame->type;
    struct wire_view request = frame->fields;
    char path[PATH_MAX];
    struct place_request place = { .verb = type == WIRE_PACK ? "read" : "write",
                                   .makes_folders = type == WIRE_UNPACK };
    lock_open_sandbox();
    if (type == WIRE_UNDO)
        return undo_run(request, journal, problem);
    if (place_read_request(&place, path, request, problem) < 0 ||
        app_enter_if_asked(request, problem) < 0)
        return -1;
    return type == WIRE_PACK ? send_bundle(&place, problem)
                             : receive_bundle(&place, request, problem);
}
