// Every command that a key starts, from its start to its end. While its call lasts, that tells how
// it ends. Afterwards it is followed from here, also by the next gateway, and its end is published
// to the audit. Its exit code and output are kept for longer than its sandbox keeps them.
#pragma once

#include "gateway/jobs/job.h"

// The first reads the store, before that has other work. The second follows what was left open.
int jobs_load(struct jobs *jobs, struct error *err);
void jobs_open(struct jobs *jobs);
void jobs_close(struct jobs *jobs); // after the calls, and before the sessions

// For the call that starts a command.
struct job_start {
    const char *id, *call, *tool;
    const char *command; // as it may be shown
    const char *place;   // sandbox, rescue, app or debugger
    const char *change;  // the ID that its change will have, or NULL
    const struct caller *caller;
    const struct app_entry *app;
    struct session *session; // which is ready
    bool is_stream;          // if its client sees it to its end, its output is not kept
    bool is_terminal;        // which is never kept, but has a recording
};
struct job *job_add(struct jobs *jobs, const struct job_start *start);
// Takes note of a runner's report, if that is of the job's end. Both do nothing with NULL.
void job_note_report(struct job *job, struct wire_view report);
void job_note_refusal(struct job *job); // the runner has not started it
// The call has ended, and must not use the job again. Accepts NULL.
void job_release(struct job *job);
