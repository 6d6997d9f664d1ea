// A request of a diagnosis's own, which it sends as sandbox_check_connectivity does.
#pragma once

#include "gateway/call/call.h"

// Fills `request` as checks/observations.h describes it. The call, which is one of a subject's
// rounds, keeps that meanwhile, and is passed to `done`.
void request_start(struct call *call, struct op **slot, json_object *request, const char *target,
                   double seconds, op_done *done);
