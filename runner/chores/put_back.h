// Puts a snapshot's copy in the place of a mount's content, so that the mount is only ever wholly
// old or wholly new once a request has ended.
//
// *Staging* copies it into a hidden folder of the mount, and touches nothing else. The *swap* then
// only renames, needs no room, goes on if the gateway dies, and can be repeated. A mount that is
// one file is written in place, and staging reserves its room.
//
// Each request has the mount as PATH and ROOT, the copy's path as NAME, and the procedure's ID as
// JOB.
#pragma once

#include "common/wire/problem.h"

int put_back_stage(struct wire_view request, struct problem *problem);
int put_back_swap(struct wire_view request, struct problem *problem);
int put_back_discard(struct wire_view request, struct problem *problem); // what was staged
