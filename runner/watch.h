// Gives the runner early notice of the app's end, so that no job outlives the app.
//
// A job that is killed once the app's interface has gone can send no FIN, so its peer keeps the
// connection, and a database its locks. A pidfd for the app's first process wakes us before that.
// Only a process among the app's can open one, so a visitor does, and passes it through an
// abstract socket in the network that both share.
//
// A rescue container's app has no process. There we watch for the removal of its container, since
// a job that still writes would make the removal of its volumes fail.
#pragma once

#include "common/wire/problem.h"

void watch_open(void);
void watch_turn(void);
bool watch_has_fired(void);

// These serve WIRE_WATCH and WIRE_VISIT.
int watch_invite(struct wire_view request, struct wire_out *reply, struct problem *problem);
int watch_visit(struct wire_view request, struct wire_out *reply, struct problem *problem);

// Serves WIRE_LEAVE.
void watch_leave(void);

// Whether this is a visitor whose work is done.
bool watch_has_visited(void);
