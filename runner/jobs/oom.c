#include "runner/jobs/oom.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int counter = -1;
static int64_t claimed;

// Our v2 cgroup is the root of the mount, unless the Engine shares the host's cgroup namespace.
static int open_v2(const char *name) {
    char line[PATH_MAX] = "", path[PATH_MAX + 64];
    FILE *groups = fopen("/proc/self/cgroup", "re");
    while (groups && fgets(line, sizeof line, groups) && strncmp(line, "0::", 3) != 0)
        continue;
    if (groups)
        fclose(groups);
    line[strcspn(line, "\n")] = '\0';
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", line + strnlen(line, 3), name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static int open_either(const char *v1_path, const char *v2_name) {
    int fd = open(v1_path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 ? fd : open_v2(v2_name);
}

void oom_open(void) {
    counter = open_either("/sys/fs/cgroup/memory/memory.oom_control", "memory.events");
}

int64_t oom_memory_limit(void) {
    char text[32] = "";
    int fd = open_either("/sys/fs/cgroup/memory/memory.limit_in_bytes", "memory.max");
    int64_t limit = fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strtoll(text, NULL, 10) : 0;
    if (fd >= 0)
        close(fd);
    return limit > 0 ? limit : INT64_MAX;
}

int64_t oom_parse(const char *text) {
    static const char key[] = "\noom_kill ";
    const char *line = strstr(text, key);
    return line ? strtoll(line + strlen(key), NULL, 10) : 0;
}

int64_t oom_count(void) {
    char text[512] = "";
    return counter >= 0 && pread(counter, text, sizeof text - 1, 0) > 0 ? oom_parse(text) : 0;
}

bool oom_claim(int64_t count_at_start, bool died_of_kill) {
    int64_t count = oom_count();
    bool ours = count > count_at_start && (died_of_kill || count > claimed);
    if (ours)
        claimed = count;
    return ours;
}
