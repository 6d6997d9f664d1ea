#include "runner/watch.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <sys/inotify.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/wire/paths.h"
#include "runner/app/app.h"
#include "runner/core/handover.h"
#include "runner/core/loop.h"
#include "runner/jobs/jobs.h"

enum { NAME_OFFSET = offsetof(struct sockaddr_un, sun_path) };

static int door = -1, exit_notice = -1, removal_notice = -1;
static char password[16]; // anything in the app's network can write to the door
static bool has_fired, has_visited;

void watch_open(void) {
    if (access(PATH_APP_MARK, F_OK) < 0)
        return;
    removal_notice = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    inotify_add_watch(removal_notice, PATH_APP_MARK, IN_ATTRIB);
}

static void on_mark_changed(void *unused) {
    char events[1024];
    struct stat mark;
    if (read(removal_notice, events, sizeof events) > 0 && stat(PATH_APP_MARK, &mark) == 0)
        has_fired |= mark.st_nlink == 0;
}

static void on_exit_notice(void *unused) {
    has_fired = true;
}

static void on_knock(void *unused) {
    char given[sizeof password];
    int fd = -1;
    if (handover_receive(door, &fd, 1, given, sizeof given) != sizeof given ||
        memcmp(given, password, sizeof given) != 0) {
        descriptor_close(&fd);
        return;
    }
    exit_notice = fd;
    descriptor_close(&door);
}

void watch_turn(void) {
    loop_watch(&door, POLLIN, on_knock, NULL);
    loop_watch(&exit_notice, POLLIN, on_exit_notice, NULL);
    loop_watch(&removal_notice, POLLIN, on_mark_changed, NULL);
}

bool watch_has_fired(void) {
    return has_fired;
}

// Given no name, bind picks a free abstract one.
static void open_door(void) {
    struct sockaddr nameless = { .sa_family = AF_UNIX };
    door = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (getrandom(password, sizeof password, 0) != sizeof password ||
        bind(door, &nameless, sizeof nameless.sa_family) < 0)
        descriptor_close(&door);
}

int watch_invite(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    if (door >= 0)
        on_knock(NULL);
    wire_put_number(reply, TAG_WATCHING, exit_notice >= 0);
    if (exit_notice >= 0)
        return 0;
    if (door < 0)
        open_door();
    struct sockaddr_un address;
    socklen_t length = sizeof address;
    if (door < 0 || getsockname(door, (struct sockaddr *)&address, &length) < 0)
        return problem_from_errno(problem, "open", "a socket for the visitor");
    wire_put(reply, TAG_NAME, address.sun_path + 1, length - NAME_OFFSET - 1);
    wire_put(reply, TAG_DATA, password, sizeof password);
    return 0;
}

int watch_visit(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    struct wire_view name = wire_get(request, TAG_NAME);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (!app_pid() || !name.length || name.length >= sizeof address.sun_path)
        return problem_set(problem, PROBLEM_INVALID, "this is no visitor, or no socket's name");
    memcpy(address.sun_path + 1, name.data, name.length);
    has_visited = true;
    auto_fd notice = app_open_exit_notice();
    auto_fd fd = notice < 0 ? -1 : socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 ||
        connect(fd, (struct sockaddr *)&address, (socklen_t)(NAME_OFFSET + 1 + name.length)) < 0 ||
        !handover_send(fd, &notice, 1, wire_get(request, TAG_DATA)))
        return problem_from_errno(problem, "hand over", "a pidfd for the app");
    return 0;
}

void watch_leave(void) {
    has_fired |= app_pid() != 0;
    for (const struct job *job = jobs_newest(); job; job = job->next)
        has_fired |= job_is_alive(job) && !job->is_copy;
}

bool watch_has_visited(void) {
    return has_visited;
}
