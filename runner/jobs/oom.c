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
static int open_v2(void) {
    char line[PATH_MAX] = "", path[PATH_MAX + 64];
    FILE *groups = fopen("/proc/self/cgroup", "re");
    while (groups && fgets(line, sizeof line, groups) && strncmp(line, "0::", 3) != 0)
        continue;
    if (groups)
        fclose(groups);
    line[strcspn(line, "\n")] = '\0';
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/memory.events", line + strnlen(line, 3));
    return open(path, O_RDONLY | O_CLOEXEC);
}

void oom_open(void) {
    counter = open("/sys/fs/cgroup/memory/memory.oom_control", O_RDONLY | O_CLOEXEC);
    if (counter < 0)
        counter = open_v2();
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
