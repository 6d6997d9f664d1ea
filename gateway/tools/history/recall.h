// Reads one app's history, as much of it as a call's key may see.
#pragma once

#include "gateway/call/inner.h"

struct recall_request {
    const char *lineage, *name;
    json_object *app; // inspected; NULL for one that was removed
    int64_t since, limit;
    // The result is { events }, each as sandbox_history has it, newest first.
    inner_done *done;
    void *owner;
};

// The call needs USES_ENGINE, USES_CHANGES and USES_HISTORY, and outlives the operation.
void recall_start(const struct call *call, struct op **slot, const struct recall_request *request);

// Puts the newest first. Those of one millisecond keep their order.
void recall_sort(json_object *events);
