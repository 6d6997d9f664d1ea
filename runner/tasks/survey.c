#include "runner/tasks/survey.h"

#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/wire/frame.h"
#include "runner/app/app.h"
#include "runner/app/confine.h"
#include "runner/core/loop.h"
#include "runner/core/procfs.h"
#include "runner/tasks/open_files.h"

// The files of the app's cgroup, of either version.

enum { SAMPLED = 2, LONGEST_FILE = 4096, LONGER_IF_THROTTLED = 4 };

// The first two are sampled.
static const char *const names[] = {
    "cpu.stat",    "cpuacct.usage", "memory.current",     "memory.usage_in_bytes",
    "memory.stat", "memory.events", "memory.oom_control", "pids.current",
    "pids.max",    "pids.events",
};

// Version 1 has a folder for each controller. Version 2 has one tree, of which the app sees either
// its own part or all.
static size_t read_file(const char *name, char *text) {
    char groups[PATH_MAX], path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/sys/fs/cgroup/%.*s/%s", app_root(), (int)strcspn(name, "."),
             name, name);
    if (access(path, F_OK) < 0) {
        procfs_read(app_pid(), "cgroup", groups, sizeof groups);
        const char *group = strncmp(groups, "0::", 3) == 0 ? groups + 3 : "";
        snprintf(path, sizeof path, "%s/sys/fs/cgroup%.*s/%s", app_root(),
                 (int)strcspn(group, "\n"), group, name);
        if (strstr(group, "..") || access(path, F_OK) < 0)
            snprintf(path, sizeof path, "%s/sys/fs/cgroup/%s", app_root(), name);
    }
    return descriptor_read_text(path, text, LONGEST_FILE);
}

// Writes DURATION_MS, and a CGROUP for each file that there is. It reads those of the CPU twice,
// `milliseconds` apart, or for longer if the app has ever been throttled.
static void cgroup_sample(int64_t milliseconds, struct wire_out *reply) {
    char before[SAMPLED][LONGEST_FILE], text[LONGEST_FILE];
    int64_t began = loop_now_ms();
    for (size_t i = 0; i < SAMPLED; i++)
        read_file(names[i], before[i]);
    bool was_throttled = procfs_number(before[0], "nr_throttled") > 0;
    usleep((useconds_t)(milliseconds * (was_throttled ? LONGER_IF_THROTTLED : 1) * 1000));
    wire_put_number(reply, TAG_DURATION_MS, loop_now_ms() - began);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (!read_file(names[i], text))
            continue;
        size_t item = wire_open(reply, TAG_CGROUP);
        wire_put_text(reply, TAG_NAME, names[i]);
        wire_put_text(reply, TAG_DATA, text);
        wire_put_text(reply, TAG_OLD_DATA, i < SAMPLED ? before[i] : NULL);
        wire_close(reply, item);
    }
}

enum {
    MAX_PROCESSES = 1000,
    MAX_GROUPS = 64,
    MAX_VISITED = 2000,
    MAX_CHANGED = 50,
    MAX_DEPTH = 4,
    LONGEST_SAMPLE_MS = 1000
};

static ino_t mount_namespace_of(pid_t pid) {
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/ns/mnt", pid);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static void put_groups(const char *status, struct wire_out *reply) {
    wire_put_number(reply, TAG_GID, procfs_number(status, "\nGid:"));
    char *at = strstr(status, "\nGroups:"), *end;
    at = at ? at + strlen("\nGroups:") : NULL;
    for (int count = 0; at && count < MAX_GROUPS; count++, at = end) {
        int64_t gid = strtoll(at, &end, 10);
        if (end == at)
            return;
        wire_put_number(reply, TAG_GID, gid);
    }
}

static void put_process(const struct process *process, struct wire_out *reply) {
    char text[2048];
    struct timespec up;
    clock_gettime(CLOCK_BOOTTIME, &up);
    int64_t open_files = open_files_survey(process->pid, reply);
    size_t item = wire_open(reply, TAG_PROCESS);
    wire_put_number(reply, TAG_PID, process->pid);
    wire_put_number(reply, TAG_PARENT, process->parent);
    wire_put_number(reply, TAG_DURATION_MS,
                    up.tv_sec * INT64_C(1000) + up.tv_nsec / 1000000 -
                        process->started_ticks * 1000 / sysconf(_SC_CLK_TCK));
    wire_put_number(reply, TAG_THREADS, process->threads);
    wire_put_number(reply, TAG_OPEN_FILES, open_files);
    procfs_read(process->pid, "comm", text, sizeof text);
    wire_put(reply, TAG_NAME, text, strcspn(text, "\n"));
    procfs_read(process->pid, "limits", text, sizeof text);
    wire_put_number(reply, TAG_MAX, procfs_number(text, "Max open files"));
    procfs_read(process->pid, "status", text, sizeof text);
    wire_put_number(reply, TAG_UID, procfs_number(text, "\nUid:"));
    put_groups(text, reply);
    wire_close(reply, item);
}

// The debugger's own processes, even those in the app's root, are in another mount namespace.
static void put_processes(struct wire_out *reply) {
    auto_wire storage = { 0 };
    size_t count, listed = 0;
    const struct process *all = procfs_list(&storage, &count);
    ino_t apps = mount_namespace_of(app_pid());
    for (size_t i = 0; i < count && listed < MAX_PROCESSES; i++) {
        if (mount_namespace_of(all[i].pid) == apps) {
            put_process(&all[i], reply);
            listed++;
        }
    }
}

static void put_disk(const char *path, struct wire_out *reply) {
    struct statvfs disk;
    struct stat status;
    if (statvfs(path, &disk) < 0 || stat(path, &status) < 0)
        return;
    size_t item = wire_open(reply, TAG_DISK);
    wire_put_text(reply, TAG_PATH, path);
    wire_put_number(reply, TAG_MODE, status.st_mode);
    wire_put_number(reply, TAG_UID, status.st_uid);
    wire_put_number(reply, TAG_GID, status.st_gid);
    // What is reserved for root counts as neither used nor free, as in df.
    wire_put_number(reply, TAG_SIZE,
                    (int64_t)((disk.f_blocks - disk.f_bfree + disk.f_bavail) * disk.f_frsize));
    wire_put_number(reply, TAG_FREE, (int64_t)(disk.f_bavail * disk.f_frsize));
    wire_put_number(reply, TAG_INODES, (int64_t)disk.f_files);
    wire_put_number(reply, TAG_FREE_INODES, (int64_t)disk.f_ffree);
    wire_put_number(reply, TAG_HAS_ACCESS_LIST,
                    getxattr(path, "system.posix_acl_access", NULL, 0) > 0);
    wire_put_number(reply, TAG_REPLACED, !status.st_nlink);
    wire_close(reply, item);
}

struct walk {
    const struct confinement *confinement;
    struct wire_out *reply;
    int64_t since_us;
    int depth, visited, changed;
};

static int note_changes(struct place *place, void *context, struct problem *problem) {
    struct walk *walk = context;
    int64_t changed_us =
        place->status.st_mtim.tv_sec * INT64_C(1000000) + place->status.st_mtim.tv_nsec / 1000;
    bool is_changed = place_is(place, S_IFREG) && changed_us > walk->since_us;
    bool is_entered = place_is(place, S_IFDIR) && walk->depth < MAX_DEPTH &&
                      strcmp(place->name, ".git") != 0 && strcmp(place->name, "node_modules") != 0;
    if (++walk->visited > MAX_VISITED || walk->changed == MAX_CHANGED)
        return 1;
    if ((!is_changed && !is_entered) || confine_check(walk->confinement, place, problem) < 0)
        return 0;
    if (is_entered) {
        walk->depth++;
        place_each_reachable_child(place, note_changes, walk, problem);
        walk->depth--;
        return 0;
    }
    size_t item = wire_open(walk->reply, TAG_CHANGED);
    wire_put_text(walk->reply, TAG_PATH, place->path);
    wire_put_number(walk->reply, TAG_UID, place->status.st_uid);
    wire_put_number(walk->reply, TAG_CHANGED_US, changed_us);
    wire_close(walk->reply, item);
    walk->changed++;
    return 0;
}

static void put_changes(const struct confinement *confinement, const char *path,
                        struct wire_out *reply) {
    // An app that has had a signal since has usually read its files again.
    int64_t since_us = MAX(wire_number(confinement->request, TAG_CHANGED_US), app_signalled_us());
    auto_place top = PLACE_NONE;
    struct problem ignored;
    if (*path == '/' &&
        place_resolve(&top, &(struct place_request){ path, 1, "read" }, &ignored) == 0)
        note_changes(&top, &(struct walk){ confinement, reply, since_us }, &ignored);
}

int survey_run(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    struct confinement confinement;
    if (app_pid()) {
        cgroup_sample(wire_count(request, TAG_WAIT_MS, LONGEST_SAMPLE_MS), reply);
        put_processes(reply);
    }
    if (confine_enter(&confinement, request, problem) < 0)
        return -1;
    // NOLINTBEGIN(*unix.Malloc): a task frees nothing
    wire_each (path, request, TAG_DISK)
        put_disk(wire_copy(path), reply);
    wire_each (path, request, TAG_CHANGED)
        put_changes(&confinement, wire_copy(path), reply);
    return 0;
    // NOLINTEND(*unix.Malloc)
}
