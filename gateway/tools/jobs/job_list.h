// The action "list" of sandbox_job: the kept jobs, with what the runners and the procedures add.
#pragma once

#include "gateway/sandbox/report.h"
#include "gateway/tools/fan_out.h"

#define JOB_LIST_SHAPE \
    FAN_OUT_SHAPE "jobs[]{" REPORT_SHAPE "lost:boolean app in command tool action key time} "

// Ends the call.
void job_list_start(struct call *call);
// That it takes to see the jobs of a container.
enum scope job_list_scope(enum role role);
