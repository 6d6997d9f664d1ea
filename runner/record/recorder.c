#include "runner/record/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "files/descriptor.h"
#include "runner/app/app.h"
#include "runner/core/handover.h"
#include "runner/record/peek.h"
#include "runner/record/traps.h"

enum { EXCHANGE = 2 }; // of renameat2

void recorder_open(struct recorder *recorder, struct wire_view request) {
    *recorder = (struct recorder){ request, .channel = { -1, -1 }, -1, -1, -1, -1 };
    if (journal_open(&recorder->journal, request))
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, recorder->channel);
}

int recorder_enter(const struct recorder *recorder) {
    if (!recorder->journal.record.data)
        return 0;
    int listener = recorder->channel[1] < 0 ? -1 : traps_install();
    if (listener < 0)
        return recorder->journal.is_required ? -1 : 0;
    return handover_send(recorder->channel[1], &listener, 1, (struct wire_view){ "", 1 }) ? 0 : -1;
}

// A debugger's job is recorded by the app's own paths, whichever root it has itself.
static bool enter_app(struct recorder *recorder) {
    struct problem ignored;
    recorder->own_root = open("/", O_PATH | O_CLOEXEC);
    recorder->own_folder = open(".", O_PATH | O_CLOEXEC);
    return app_enter(&ignored) == 0;
}

void recorder_begin(struct recorder *recorder) {
    char byte;
    sigset_t child;
    if (!recorder->journal.record.data)
        return;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    recorder->children = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
    if (handover_receive(recorder->channel[0], &recorder->listener, 1, &byte, 1) < 0)
        journal_note_gap(&recorder->journal, GAP_UNSUPPORTED);
    else if (app_pid() && !enter_app(recorder))
        journal_note_gap(&recorder->journal, GAP_UNSEEN);
    descriptor_close(&recorder->channel[0]);
    descriptor_close(&recorder->channel[1]);
}

static enum peek find(const struct trapped *call, struct trap_operand operand, bool follows,
                      struct place *place) {
    struct peek_path path = { call->thread,
                              operand.folder ? (int)call->arguments[operand.folder] : AT_FDCWD,
                              call->arguments[operand.path], follows };
    return peek_place(&path, place);
}

// The functions that return an int give -1 and set errno if the call must fail.

// As it would in the app's own namespace; see place_is_mount.
static int refuse_to_unmount(const struct place *place) {
    bool is_refused = app_pid() && place_is_mount(place);
    errno = EBUSY;
    return is_refused ? -1 : 0;
}

static int note(struct journal *journal, const struct trapped *call, struct trap_operand operand,
                bool follows, enum touch touch, bool creates) {
    auto_place place = PLACE_NONE;
    enum peek seen = find(call, operand, follows, &place);
    // It will fail. If the app then made that file, it must not count as the job's.
    if (seen == PEEK_FOUND && place.file < 0 && !creates)
        return 0;
    if (seen == PEEK_FOUND && call->trap->effect == EFFECT_REMOVES && refuse_to_unmount(&place) < 0)
        return -1;
    return seen == PEEK_FOUND    ? journal_note(journal, &place, touch)
           : seen == PEEK_UNSEEN ? journal_note_gap(journal, GAP_UNSEEN)
                                 : 0;
}

static int note_open(struct journal *journal, const struct trapped *call, uint64_t flags) {
    bool is_exclusive = flags & O_CREAT && flags & O_EXCL;
    // A file with no name matters only once it is linked.
    if (!(flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)) || flags & O_PATH ||
        (flags & O_TMPFILE) == O_TMPFILE)
        return 0;
    bool only_creates = is_exclusive || !(flags & (O_WRONLY | O_RDWR | O_TRUNC));
    return note(journal, call, call->trap->first, !is_exclusive && !(flags & O_NOFOLLOW),
                only_creates ? TOUCH_CREATE : TOUCH_CONTENT, flags & O_CREAT);
}

static int note_move(struct journal *journal, const struct trapped *call, uint64_t flags) {
    auto_place from = PLACE_NONE;
    auto_place to = PLACE_NONE;
    enum peek seen = find(call, call->trap->first, false, &from);
    seen = seen == PEEK_FOUND ? find(call, call->trap->second, false, &to) : seen;
    if (seen != PEEK_FOUND)
        return seen == PEEK_UNSEEN ? journal_note_gap(journal, GAP_UNSEEN) : 0;
    if (refuse_to_unmount(&from) < 0 || refuse_to_unmount(&to) < 0)
        return -1;
    return journal_note_move(journal, &from, &to) < 0 ||
                   (flags & EXCHANGE && journal_note_move(journal, &to, &from) < 0)
               ? -1
               : 0;
}

// Unpacking sets the owner and the mode of each file that it has just made.
static bool is_about_own_file(const struct journal *journal, const struct trapped *call) {
    char path[PATH_MAX];
    return !call->trap->first.path && journal->manifest.count &&
           peek_descriptor(call->thread, (int)call->arguments[1], path) &&
           journal_has_made(journal, path);
}

static int note_call(struct journal *journal, const struct trapped *call) {
    const struct trap *trap = call->trap;
    if (!trap)
        return journal_note_gap(journal, GAP_UNSEEN);
    uint64_t flags = call->arguments[trap->flags];
    switch (trap->effect) {
    case EFFECT_OPENS_HOW:
        if (peek_memory(call->thread, flags, &flags, sizeof flags) == PEEK_UNSEEN)
            return journal_note_gap(journal, GAP_UNSEEN);
        return note_open(journal, call, flags);
    case EFFECT_OPENS:
        return note_open(journal, call, flags);
    case EFFECT_WRITES:
        return note(journal, call, trap->first, true, TOUCH_CONTENT, true);
    case EFFECT_CREATES:
        return note(journal, call, trap->first, false, TOUCH_CREATE, true);
    case EFFECT_REMOVES:
        return note(journal, call, trap->first, false, TOUCH_NAME, false);
    case EFFECT_SETS_STATUS:
        if (is_about_own_file(journal, call))
            return 0;
        return note(journal, call, trap->first, !(flags & AT_SYMLINK_NOFOLLOW), TOUCH_STATUS,
                    false);
    case EFFECT_SETS_LINK_STATUS:
        return note(journal, call, trap->first, false, TOUCH_STATUS, false);
    case EFFECT_LINKS:
        // The old name too, since the file can now be written by the new one.
        if (note(journal, call, trap->first, flags & AT_SYMLINK_FOLLOW, TOUCH_NAME, false) < 0)
            return -1;
        return note(journal, call, trap->second, false, TOUCH_CREATE, true);
    default:
        return note_move(journal, call, flags);
    }
}

pid_t recorder_wait(struct recorder *recorder, int *status) {
    struct pollfd watched[] = { { recorder->listener, POLLIN }, { recorder->children, POLLIN } };
    // The listener hangs up when the job's last process has gone.
    for (bool may_have_ended = true; recorder->listener >= 0 && !(watched[0].revents & POLLHUP);) {
        struct signalfd_siginfo ignored[4];
        struct trapped call;
        pid_t pid = may_have_ended ? waitpid(-1, status, WNOHANG) : 0;
        if (pid)
            return pid;
        poll(watched, 2, -1);
        if (watched[0].revents & POLLIN && traps_receive(recorder->listener, &call))
            traps_answer(recorder->listener, &call,
                         note_call(&recorder->journal, &call) < 0 ? errno : 0);
        may_have_ended =
            watched[1].revents && read(recorder->children, ignored, sizeof ignored) > 0;
    }
    return wait(status);
}

struct sealed recorder_seal(struct recorder *recorder) {
    struct sealed sealed = seal_journal(&recorder->journal);
    if (journal_open(&recorder->journal, recorder->request))
        recorder->journal.id[CHANGE_ID_LENGTH - 1] = '1';
    return sealed;
}

static void note_open_file(const struct place *file, void *journal) {
    journal_note(journal, file, TOUCH_CONTENT);
}

void recorder_adopt(struct recorder *recorder, pid_t process) {
    peek_written_files(process, note_open_file, &recorder->journal);
}

void recorder_close(struct recorder *recorder) {
    if (recorder->own_root >= 0 &&
        (fchdir(recorder->own_root) < 0 || chroot(".") < 0 || fchdir(recorder->own_folder) < 0))
        _exit(1);
    journal_close(&recorder->journal);
    int *fds[] = { recorder->channel,   recorder->channel + 1, &recorder->listener,
                   &recorder->children, &recorder->own_root,   &recorder->own_folder };
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
        descriptor_close(fds[i]);
}
