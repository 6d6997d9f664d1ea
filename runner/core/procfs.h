// Processes, as /proc shows them. Nothing here forks, so it works when the pids are used up.
#pragma once

#include <sys/types.h>

#include "common/wire/frame.h"

struct process {
    pid_t pid, parent, group, session;
    char state;
    int64_t threads, started_ticks, cpu_ticks;
};

// Returns false if it is gone.
bool procfs_read_process(pid_t pid, struct process *process);
// The processes live in `storage`.
struct process *procfs_list(struct wire_out *storage, size_t *count);
// Reads the start of one of a process's files. Returns the text's length, which is 0 if it is gone.
size_t procfs_read(pid_t pid, const char *file, char *text, size_t size);
// The decimal number that follows `key` in such a text, or 0.
int64_t procfs_number(const char *text, const char *key);

// Without SYS_PTRACE, root can look into another user's process only while it poses as that user
// towards the file system. The first returns whether it does, and the second then undoes it.
bool procfs_pose_as(pid_t pid);
void procfs_stop_posing(void);

// The ID of the mount that one of a process's descriptors is on, or 0. `flags` may be NULL.
long procfs_mount_of(pid_t pid, int fd, int *flags);
