#include "runner/jobs/proctree.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runner/core/loop.h"

enum { MAX_LISTED = 500 };

struct process {
    pid_t pid, parent, group, session;
    char state;
};

// Returns the length of the text, which is empty if the process has gone.
static size_t read_proc(pid_t pid, const char *file, char *text, size_t size) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, text, size - 1);
    descriptor_close(&fd);
    text[got > 0 ? got : 0] = '\0';
    return got > 0 ? (size_t)got : 0;
}

// The file reads "pid (name) S parent group session ...", and the name may hold anything.
static bool read_process(pid_t pid, struct process *process) {
    char text[160];
    read_proc(pid, "stat", text, sizeof text);
    char *at = strrchr(text, ')');
    if (!at || strlen(at) < 4)
        return false;
    *process = (struct process){ .pid = pid, .state = at[2] };
    process->parent = (pid_t)strtol(at + 3, &at, 10);
    process->group = (pid_t)strtol(at, &at, 10);
    process->session = (pid_t)strtol(at, &at, 10);
    return true;
}

// The processes live in `storage`.
static struct process *read_all(struct wire_out *storage, size_t *count) {
    DIR *proc = opendir("/proc");
    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct process process;
        if (pid > 0 && read_process(pid, &process))
            wire_append(storage, &process, sizeof process);
    }
    if (proc)
        closedir(proc);
    *count = storage->length / sizeof(struct process);
    wire_extend(storage, 0);
    return (void *)storage->data;
}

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

static void signal_below(pid_t ancestor, pid_t spared_session, int signal) {
    auto_wire storage = { 0 };
    size_t count;
    struct process *all = read_all(&storage, &count);
    size_t found = gather(all, count, 0, ancestor, spared_session);
    for (size_t i = 0; i < found; i++)
        found = gather(all, count, found, all[i].pid, -1);
    for (size_t i = 0; i < found; i++) {
        // A group is killed in one step, which a fork bomb cannot outrun.
        if (signal == SIGKILL && all[i].group > 1)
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

static int64_t status_number(const char *status, const char *key) {
    const char *line = strstr(status, key);
    return line ? strtoll(line + strlen(key), NULL, 10) : 0;
}

static void put_process(const struct process *process, struct wire_out *reply) {
    char text[2048];
    size_t item = wire_open(reply, TAG_ITEM);
    wire_put_number(reply, TAG_PID, process->pid);
    wire_put_number(reply, TAG_PARENT, process->parent);
    wire_put(reply, TAG_KIND, &process->state, 1);
    read_proc(process->pid, "status", text, sizeof text);
    wire_put_number(reply, TAG_UID, status_number(text, "\nUid:"));
    wire_put_number(reply, TAG_SIZE, status_number(text, "\nVmRSS:") * 1024);
    size_t length = read_proc(process->pid, "cmdline", text, 1024);
    for (size_t at = 0; at < length; at += strlen(text + at) + 1)
        wire_put_text(reply, TAG_ARGUMENT, text + at);
    wire_close(reply, item);
}

int proctree_list(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    auto_wire storage = { 0 };
    size_t count;
    const struct process *all = read_all(&storage, &count);
    for (size_t i = 0; i < count && i < MAX_LISTED; i++)
        if (all[i].pid != getpid())
            put_process(&all[i], reply);
    wire_put_number(reply, TAG_MORE, count > MAX_LISTED);
    return 0;
}
