// Carries out a configure's plan. It stores these steps:
//
//   create   the new containers, under parked names
//   swap     stop a wave's old containers, park them, and start the new ones under their names
//   judge    wait until those are ready; then `swap` for the next wave
//   keep     record what would be lost with the old containers
//   save     write the project's files, finish the change, and remove the old containers
//
// Until `save`, any failure leads to way_back.h.
#pragma once

#include "gateway/call/call.h"

void applying_start(struct call *call);
bool applying_resume(struct call *call); // returns whether the last stored step is its own
