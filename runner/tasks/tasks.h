// Work that can block, such as a file or a name lookup, done in a child of its own.
#pragma once

#include <sys/types.h>

#include "runner/core/reply.h"

// Runs in the child, which exits straight afterwards and so need free nothing.
// Writes the reply's fields and returns 0, or sets the problem and returns -1.
typedef int task_work(struct wire_view request, struct wire_out *reply, struct problem *problem);

// The child is killed after the request's TIMEOUT_MS.
int task_start(struct sender sender, task_work *work, const struct wire_frame *request,
               struct problem *problem);

void tasks_turn(void);
void tasks_note_reaped(pid_t pid);
// Ends a task that nobody waits for, or with number 0 all of the link's. A write is finished.
void tasks_forget(struct sender sender);
