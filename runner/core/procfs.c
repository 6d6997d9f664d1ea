#include "runner/core/procfs.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files/descriptor.h"

// The numbers of fields in a process's `stat`.
enum { PARENT = 4, GROUP, SESSION, USER_TIME = 14, SYSTEM_TIME, THREADS = 20, STARTED = 22 };

size_t procfs_read(pid_t pid, const char *file, char *text, size_t size) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    return descriptor_read_text(path, text, size);
}

int64_t procfs_number(const char *text, const char *key) {
    const char *line = strstr(text, key);
    return line ? strtoll(line + strlen(key), NULL, 10) : 0;
}

// The file reads "pid (name) S parent group session ...", and the name may hold anything.
bool procfs_read_process(pid_t pid, struct process *process) {
    char text[512];
    procfs_read(pid, "stat", text, sizeof text);
    char *at = strrchr(text, ')');
    if (!at || strlen(at) < 4)
        return false;
    char state = at[2];
    int64_t fields[STARTED + 1];
    at += 3;
    for (int i = PARENT; i <= STARTED; i++)
        fields[i] = strtoll(at, &at, 10);
    *process = (struct process){ .pid = pid,
                                 .parent = (pid_t)fields[PARENT],
                                 .group = (pid_t)fields[GROUP],
                                 .session = (pid_t)fields[SESSION],
                                 .state = state,
                                 .threads = fields[THREADS],
                                 .started_ticks = fields[STARTED],
                                 .cpu_ticks = fields[USER_TIME] + fields[SYSTEM_TIME] };
    return true;
}

struct process *procfs_list(struct wire_out *storage, size_t *count) {
    DIR *proc = opendir("/proc");
    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct process process;
        if (pid > 0 && procfs_read_process(pid, &process))
            wire_append(storage, &process, sizeof process);
    }
    if (proc)
        closedir(proc);
    *count = storage->length / sizeof(struct process);
    wire_extend(storage, 0);
    return (void *)storage->data;
}

bool procfs_pose_as(pid_t pid) {
    char path[32];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d", pid);
    if (stat(path, &status) < 0 || (status.st_uid == geteuid() && status.st_gid == getegid()))
        return false;
    setfsgid(status.st_gid);
    setfsuid(status.st_uid);
    return true;
}

void procfs_stop_posing(void) {
    setfsuid(geteuid());
    setfsgid(getegid());
}

long procfs_mount_of(pid_t pid, int fd, int *flags) {
    char name[32], text[256];
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    procfs_read(pid, name, text, sizeof text);
    const char *octal = strstr(text, "\nflags:");
    if (flags)
        *flags = octal ? (int)strtol(octal + strlen("\nflags:"), NULL, 8) : 0;
    return (long)procfs_number(text, "\nmnt_id:");
}
