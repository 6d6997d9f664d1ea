// Waits for the end of a job whose call has ended, and publishes that.
#pragma once

#include "gateway/jobs/job.h"

// It frees the job once nothing of that runs.
void follower_start(struct job *job);
// For a job that an earlier gateway left, whose call may never have been recorded as ended.
void follower_resume(struct job *job);
