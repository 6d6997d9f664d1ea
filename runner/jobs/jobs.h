// The sandbox's commands: their start, time limit, killing and end, and how long they are kept.
#pragma once

#include <sys/types.h>

#include "runner/jobs/stdio.h"
#include "runner/journal/seal.h"

struct job {
    struct job *next;           // the one started before it
    char *id, *owner, *command; // the command as it is listed, cut short
    struct stdio stdio;
    const struct backlog *attached; // the link of a lossless job
    bool is_copy;                   // it runs copy.c, not a shell
    bool may_trace;                 // it has the debugger's SYS_PTRACE
    size_t waiters;                 // it is not freed while there are any

    pid_t keeper; // 0 once nothing of the job is left
    pid_t shell;  // 0 until it has started
    bool exited, has_children, timed_out, oom_killed, disk_full, killing, is_lasting, is_recorded;
    int status;
    struct problem *failure; // why it could not start, or why a copy failed
    struct sealed sealed;    // up to its shell's exit
    struct refusal refusal;
    bool has_untold_refusal; // for the reader of a lossless job
    int64_t started_ms, ended_ms, deadline_ms, kill_ms, oom_count_at_start;
    int64_t cpu_ticks; // what a killed copy had used when we last looked
    struct disk_use {  // for disks.c
        bool is_known;
        int64_t written, charged;
    } disk_use;
};

int jobs_open(void);
void jobs_turn(void);
void jobs_note_reaped(pid_t pid, int status);
void jobs_drop_link(const struct backlog *outbox);
bool jobs_any_alive(void);

// Jobs are lent, until the next jobs_turn at which they have no waiter.
struct job *jobs_newest(void);
struct job *job_start(const struct wire_frame *frame, const struct backlog *outbox,
                      struct problem *problem);
struct job *job_find(struct wire_view request, struct problem *problem);

// Serves WIRE_KILL.
int jobs_kill(struct wire_view request, struct wire_out *reply, struct problem *problem);

// Carries out the actions in a WIRE_JOB request.
int job_act(struct job *job, struct wire_view request, struct problem *problem);

// The shell has exited, its output is in, and if it was being killed nothing is left of it.
bool job_is_finished(const struct job *job);

bool job_is_alive(const struct job *job);

// Kills it with no grace, since it is filling a disk.
void job_stop_for_disk(struct job *job);
