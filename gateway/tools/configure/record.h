// The stages that save the project's files, and make the whole a change in the ledger.
//
// Its `reversal` is { apps[], files }. Each app has its lineage, is_replica, the `edit` that was
// made, the `values` that this left, and its `reverse`. `files` is as in the call's memory.
#pragma once

#include "gateway/call/call.h"

void record_keep_files(struct call *call);  // for each member
void record_note_values(struct call *call); // for each member
bool record_has_files(struct call *call);
void record_save_files(struct call *call);
void record_finish(struct call *call); // sets the result's `change`
