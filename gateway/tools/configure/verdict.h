// The stages that say how the old containers were doing, whether the new ones may stay, and how the
// old ones do when they are back. A new one that may not fails its stage.
#pragma once

#include "gateway/call/call.h"

void verdict_note_old(struct call *call); // for each member

// From the first to the last of these, the call's `companion` watches the old containers, and fails
// the stage in hand if someone starts one.
void verdict_begin(struct call *call);
void verdict_judge_new(struct call *call);  // for each member
void verdict_look_again(struct call *call); // for each member, since another may have taken long

bool verdict_needs_old(struct call *call);
void verdict_judge_old(struct call *call); // for each member that this applies to
