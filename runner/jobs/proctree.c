#include "runner/jobs/proctree.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runner/core/loop.h"
#include "runner/core/procfs.h"

enum { MAX_LISTED = 500 };

// Moves the processes that match to the front, behind the `found` that are there already.
static size_t gather(struct process *all, size_t count, size_t found, pid_t parent,
                     pid_t spared_session) {
    for (size_t i = found; i < count; i++) {
        if (all[i].parent == parent && all[i].session != spared_session) {
            struct process other = all[found];
            all[found++] = all[i];
            all[i] = other;
        }
    }
    return found;
}

static size_t gather_below(struct process *all, size_t count, pid_t ancestor,
                           pid_t spared_session) {
    size_t found = gather(all, count, 0, ancestor, spared_session);
    for (size_t i = 0; i < found; i++)
        found = gather(all, count, found, all[i].pid, -1);
    return found;
}

size_t proctree_descendants(struct process *all, size_t count, pid_t ancestor) {
    return gather_below(all, count, ancestor, -1);
}

static void signal_below(pid_t ancestor, pid_t spared_session, int signal) {
    auto_wire storage = { 0 };
    size_t count;
    struct process *all = procfs_list(&storage, &count);
    size_t found = gather_below(all, count, ancestor, spared_session);
    for (size_t i = 0; i < found; i++) {
        // A group is killed in one step, which a fork bomb cannot outrun.
        if (signal == SIGKILL && all[i].group > 1 && all[i].group != getpgrp())
            kill(-all[i].group, signal);
        kill(all[i].pid, signal);
    }
}

void proctree_signal(pid_t ancestor, int signal) {
    signal_below(ancestor, -1, signal);
}

// Keepers and tasks stay in the runner's session, and every job leaves it.
void proctree_kill_orphans(void) {
    signal_below(getpid(), getsid(0), SIGKILL);
}

static void put_process(const struct process *process, struct wire_out *reply) {
    char text[2048];
    size_t item = wire_open(reply, TAG_ITEM);
    wire_put_number(reply, TAG_PID, process->pid);
    wire_put_number(reply, TAG_PARENT, process->parent);
    wire_put(reply, TAG_KIND, &process->state, 1);
    procfs_read(process->pid, "status", text, sizeof text);
    wire_put_number(reply, TAG_UID, procfs_number(text, "\nUid:"));
    wire_put_number(reply, TAG_SIZE, procfs_number(text, "\nVmRSS:") * 1024);
    size_t length = procfs_read(process->pid, "cmdline", text, 1024);
    for (size_t at = 0; at < length; at += strlen(text + at) + 1)
        wire_put_text(reply, TAG_ARGUMENT, text + at);
    wire_close(reply, item);
}

int proctree_list(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    auto_wire storage = { 0 };
    size_t count;
    const struct process *all = procfs_list(&storage, &count);
    for (size_t i = 0; i < count && i < MAX_LISTED; i++)
        if (all[i].pid != getpid())
            put_process(&all[i], reply);
    wire_put_number(reply, TAG_MORE, count > MAX_LISTED);
    return 0;
}
