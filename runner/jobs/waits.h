// Requests that wait on a job, and the reports that answer them.
#pragma once

#include "runner/jobs/jobs.h"

int waits_check_room(struct problem *problem);
void waits_add(struct sender sender, struct job *job, struct wire_view request);

// With number 0, forgets every wait of the link.
void waits_forget(struct sender sender);

// Answers those that are due.
void waits_turn(void);

void waits_list_jobs(struct sender sender);
