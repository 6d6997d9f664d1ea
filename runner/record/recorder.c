#include "runner/record/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/files/pins.h"
#include "runner/app/app.h"
#include "runner/core/handover.h"
#include "runner/core/loop.h"
#include "runner/record/effects.h"
#include "runner/record/overlap.h"
#include "runner/record/peek.h"
#include "runner/record/traps.h"

// An interim manifest is due this long after a write, and later as the change grows.
enum { INTERIM_MS = 300, ENTRIES_PER_MS = 2, OVERLAP_MS = 100, SAME_REFUSAL_MS = 1000 };

void recorder_open(struct recorder *recorder, struct wire_view request,
                   void (*tell)(struct sealed so_far)) {
    *recorder = (struct recorder){ request, tell, .channel = { -1, -1 }, -1, -1,
                                   -1,      -1,   { .last_file = -1 } };
    pins_use(request);
    if (journal_open(&recorder->journal, request) || wire_has(request, TAG_PIN))
        recorder->traps = TRAPS_OF_WRITES;
    else if (wire_number(request, TAG_GUARDS_DISK))
        recorder->traps = TRAPS_OF_ALLOCATION;
    if (recorder->traps)
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, recorder->channel);
}

int recorder_enter(const struct recorder *recorder) {
    if (!recorder->traps)
        return 0;
    int listener = recorder->channel[1] < 0 ? -1 : traps_install(recorder->traps);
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
    if (!recorder->traps)
        return;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    recorder->children = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
    if (handover_receive(recorder->channel[0], &recorder->listener, 1, &byte, 1) < 0)
        journal_note_gap(&recorder->journal, GAP_UNSUPPORTED, NULL);
    else if (app_pid() && !enter_app(recorder))
        journal_admit_gap(&recorder->journal, GAP_UNSEEN);
    descriptor_close(&recorder->channel[0]);
    descriptor_close(&recorder->channel[1]);
}

// A job that tries again and again must not flood its caller.
static void tell_refusal(struct recorder *recorder) {
    const struct refusal *last = &recorder->journal.refusal;
    if (recorder->told.count && loop_now_ms() < recorder->told_at_ms + SAME_REFUSAL_MS)
        return;
    recorder->told = *last;
    recorder->told_at_ms = loop_now_ms();
    recorder->tell((struct sealed){ .refusal = *last });
}

// Gives the errno that the call must fail with, or 0.
static int judge(struct recorder *recorder, const struct trapped *call) {
    if (!call->trap || call->trap->effect != EFFECT_ALLOCATES)
        return effects_note(&recorder->journal, call) < 0 ? errno : 0;
    if (allocation_is_allowed(&recorder->allocations, call))
        return 0;
    char path[PATH_MAX];
    peek_descriptor(call->thread, (int)call->arguments[1], path);
    journal_refuse(&recorder->journal, GAP_DISK_FLOOR, path);
    return ENOSPC;
}

static void serve_call(struct recorder *recorder) {
    struct trapped call;
    int64_t refused = recorder->journal.refusal.count;
    if (!traps_receive(recorder->listener, &call))
        return;
    int error = judge(recorder, &call);
    bool is_refused = recorder->journal.refusal.count > refused;
    if (is_refused)
        tell_refusal(recorder);
    uint64_t flags =
        call.trap && call.trap->effect == EFFECT_OPENS ? call.arguments[call.trap->flags] : 0;
    // Many programs open the app's log and never write to it, as `nginx -t` does. So it is the
    // write that fails.
    bool opens_log = (flags & (O_ACCMODE | O_APPEND | O_TRUNC)) == (O_WRONLY | O_APPEND);
    if (!is_refused || !opens_log ||
        !traps_answer_with_dud(recorder->listener, &call, flags & O_CLOEXEC))
        traps_answer(recorder->listener, &call, error);
}

// So that a gateway has the copies even if this container goes while the job still runs. Gives the
// time until it has more to do, as poll takes it.
static int keep_interim(struct recorder *recorder) {
    struct journal *journal = &recorder->journal;
    if (journal->is_ahead_of_interim && !recorder->interim_due_ms)
        recorder->interim_due_ms =
            loop_now_ms() + INTERIM_MS + (int64_t)journal->manifest.count / ENTRIES_PER_MS;
    if (recorder->interim_due_ms && loop_now_ms() >= recorder->interim_due_ms) {
        recorder->interim_due_ms = 0;
        seal_interim(journal);
        recorder->tell((struct sealed){ .has_news = true });
    }
    return journal->manifest.count ? OVERLAP_MS : -1;
}

pid_t recorder_wait(struct recorder *recorder, int *status) {
    struct pollfd watched[] = { { recorder->listener, POLLIN }, { recorder->children, POLLIN } };
    // The listener hangs up when the job's last process has gone.
    for (bool may_have_ended = true; recorder->listener >= 0 && !(watched[0].revents & POLLHUP);) {
        struct signalfd_siginfo ignored[4];
        pid_t pid = may_have_ended ? waitpid(-1, status, WNOHANG) : 0;
        if (pid)
            return pid;
        if (poll(watched, 2, keep_interim(recorder)) == 0)
            overlap_look(&recorder->journal);
        if (watched[0].revents & POLLIN)
            serve_call(recorder);
        may_have_ended =
            watched[1].revents && read(recorder->children, ignored, sizeof ignored) > 0;
    }
    return wait(status);
}

struct sealed recorder_seal(struct recorder *recorder) {
    overlap_look_last(&recorder->journal);
    recorder->interim_due_ms = 0;
    struct sealed sealed = seal_journal(&recorder->journal);
    if (journal_open(&recorder->journal, recorder->request))
        recorder->journal.id[CHANGE_ID_LENGTH - 1] = '1';
    return sealed;
}

static void note_open_file(const struct place *file, void *journal) {
    journal_adopt(journal, file);
}

void recorder_adopt(struct recorder *recorder, pid_t process) {
    peek_written_files(process, note_open_file, &recorder->journal);
}

void recorder_close(struct recorder *recorder) {
    if (recorder->own_root >= 0 &&
        (fchdir(recorder->own_root) < 0 || chroot(".") < 0 || fchdir(recorder->own_folder) < 0))
        _exit(1);
    journal_close(&recorder->journal);
    overlap_forget();
    int *fds[] = { recorder->channel,
                   recorder->channel + 1,
                   &recorder->listener,
                   &recorder->children,
                   &recorder->own_root,
                   &recorder->own_folder,
                   &recorder->allocations.last_file };
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
        descriptor_close(fds[i]);
}
