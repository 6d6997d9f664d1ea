// How requests keep what is known of the Engine up to date. Private to docker/.
#pragma once

#include "docker/engine.h"
#include "docker/host.h"

bool engine_is_agreed(const struct docker *docker);

// Records that the Engine is there, and the time on its clock.
void engine_note_answer(struct docker *docker, const struct transfer_reply *reply);

// Turns a finished transfer into success or an error that names the request.
int engine_judge(struct docker *docker, const char *method, const char *path,
                 const struct transfer_reply *reply, const struct error *failure,
                 struct error *err);

// The same for a status and body alone.
int engine_judge_status(const char *method, const char *path, int status, const struct buf *body,
                        struct error *err);
