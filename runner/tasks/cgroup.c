#include "runner/tasks/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "runner/app/app.h"
#include "runner/core/loop.h"
#include "runner/core/procfs.h"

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

void cgroup_sample(int64_t milliseconds, struct wire_out *reply) {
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
