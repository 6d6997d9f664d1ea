// What a configure does when it fails. It stores these steps:
//
//   back     remove the new containers, and start the old ones
//   check    wait until those are ready
//   stage, restore   if they fail on the data, put the snapshot back; then `check` again
//   give up  leave the data as it is, if `stage` has failed
#pragma once

#include "gateway/call/call.h"

void way_back_start(struct call *call, const struct error *err);
void way_back_resume(struct call *call);
