// Lists one app's changes.
#pragma once

#include "gateway/call/inner.h"
#include "gateway/filter/mask.h"

#define LISTING_SHAPE                                                                         \
    "id app time key tool command path reason undoes files:integer paths[] undoable:boolean " \
    "differences[]{app field from? to?} left_behind[] why_not irreversible:boolean "          \
    "undone:boolean app_started_since:boolean"

// Gives { changes }, with those that the call's key may see. With `collects` it first collects what
// the sandbox still holds.
void listing_start(struct call *call, const struct app_entry *entry, struct op **slot,
                   bool collects, inner_done *done, void *owner);

int64_t listing_limit(const struct call *call);

// Gives one item of that list. `app` is inspected.
json_object *listing_describe(const struct change *change, json_object *app,
                              const struct masker *masker);
