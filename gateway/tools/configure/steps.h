// The procedure of sandbox_configure_app, and of an undo of its change. It plans, which changes
// nothing, and then takes these steps:
//
//   create   the new containers, under parked names
//   swap     stop a wave's old containers, park them, and start the new ones under their names
//   judge    wait until those are ready; then `swap` for the next wave
//   keep     record what would be lost with the old containers
//   save     write the project's files, finish the change, and remove the old containers
//
// Until `save`, any failure leads to `back`, which removes the new containers and starts the old.
#pragma once

#include "gateway/call/call.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/control/ready.h"
#include "gateway/tools/recording.h"

// For a tool's `run`. A call that has a `change_id` undoes that, and gives its `reversal` here.
void configure_start(struct call *call, json_object *reversal);
void configure_proceed(struct call *call);

#define CONFIGURE_USES (RECORDING_USES | USES_APPS | USES_PROCEDURES | USES_HISTORY | USES_CHORES)
#define CONFIGURE_SHAPE                                                                        \
    PROCEDURE_SHAPE RECORDING_SHAPE READY_SHAPE                                                \
        " apps[] differences[]{app field from? to?} patch saved:boolean reason left_behind[] " \
        "revision:integer dry_run:boolean rolled_back:boolean restored{" READY_SHAPE           \
        " image image_id}"
