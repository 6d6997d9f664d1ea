// The last stages of the plan: what each new container will be, what would be lost with the old
// one, and how all that is shown.
#pragma once

#include "gateway/call/call.h"

// These are for each member.
void foresight_write_request(struct call *call);
bool foresight_needs_trial(struct call *call);
void foresight_try_limits(struct call *call);
bool foresight_keeps_files(struct call *call);
void foresight_weigh_files(struct call *call);

void foresight_write_patch(struct call *call);

// Sets the fields of the result that tell of the plan.
void foresight_describe(struct call *call);
// A digest of all that an approver was shown. The caller frees it.
char *foresight_prove(const struct call *call);
