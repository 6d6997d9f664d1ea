// The procedure of sandbox_configure_app, and of an undo of its change. It plans, which changes
// nothing, and goes on with rehearsal.h or applying.h.
#pragma once

#include "gateway/call/call.h"
#include "gateway/procedures/procedures.h"
#include "gateway/tools/control/ready.h"
#include "gateway/tools/copies/listing.h"
#include "gateway/tools/recording.h"

// For a tool's `run`. A call that has a `change_id` undoes that, and gives its `reversal` here.
void configure_start(struct call *call, json_object *reversal);
void configure_proceed(struct call *call);
enum scope configure_scope(const struct call *call); // that it takes for the call's app

#define CONFIGURE_USES (RECORDING_USES | USES_APPS | USES_PROCEDURES | USES_HISTORY | USES_COPIES)
#define CONFIGURE_SHAPE                                                                        \
    PROCEDURE_SHAPE RECORDING_SHAPE READY_SHAPE                                                \
        " " COPYING_SHAPE                                                                      \
        " apps[] differences[]{app field from? to?} patch saved:boolean reason left_behind[] " \
        "revision:integer dry_run:boolean rolled_back:boolean restored{" READY_SHAPE           \
        " image image_id} rehearsal{" READY_SHAPE "} snapshot_id replaced_snapshot_id"
