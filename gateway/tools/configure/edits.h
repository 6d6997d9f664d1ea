// The stages that work out each member's edit: from the arguments, from a revision, or from the
// change that is undone. image.h and places.h fill in their own fields.
#pragma once

#include "gateway/call/call.h"

// These are for each named member, before and after its image is found.
void edits_read_history(struct call *call);
void edits_begin(struct call *call);
void edits_follow_revision(struct call *call);

// Gives the replicas their edits, and every member the edit that reverses its own.
void edits_share(struct call *call);
