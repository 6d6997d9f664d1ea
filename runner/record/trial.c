#include "runner/record/trial.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/core/handover.h"
#include "runner/record/peek.h"
#include "runner/record/traps.h"

enum { LONGEST_MS = 4000 };

static _Noreturn void be_held(int channel) {
    int listener = traps_install(TRAPS_OF_WRITES);
    if (listener < 0)
        _exit(errno == EBUSY ? GAP_FILTER_TAKEN : GAP_UNSUPPORTED);
    handover_send(channel, &listener, 1, (struct wire_view){ "", 1 });
    syscall(SYS_truncate, "", 0);
    _exit(GAP_NONE);
}

static enum wire_gap look_into_held(int listener) {
    struct trapped call;
    char byte;
    if (poll(&(struct pollfd){ listener, POLLIN }, 1, LONGEST_MS) != 1 ||
        !traps_receive(listener, &call))
        return GAP_UNSUPPORTED;
    return peek_memory(call.thread, call.arguments[1], &byte, 1) == PEEK_FOUND ? GAP_NONE
                                                                               : GAP_NO_PEEKING;
}

// A failure of the trial itself says nothing of the host. Each command then finds out for itself.
enum wire_gap trial_run(void) {
    int channel[2] = { -1, -1 }, status = 0;
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) < 0 ? -1 : fork();
    if (child == 0)
        be_held(channel[1]);
    descriptor_close(&channel[1]);
    auto_fd ours = channel[0];
    auto_fd listener = -1;
    char byte;
    if (child < 0)
        return GAP_NONE;
    poll(&(struct pollfd){ ours, POLLIN }, 1, LONGEST_MS);
    bool is_held = handover_receive(ours, &listener, 1, &byte, 1) > 0;
    enum wire_gap gap = is_held ? look_into_held(listener) : GAP_NONE;
    if (is_held)
        kill(child, SIGKILL);
    waitpid(child, &status, 0);
    return WIFEXITED(status) && !is_held ? (enum wire_gap)WEXITSTATUS(status) : gap;
}
