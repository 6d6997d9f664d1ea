// The stages that turn the asked volumes and networks into an edit's `mounts` and `networks`, and
// refuse any that would give the key more than it has.
#pragma once

#include "gateway/call/call.h"

bool places_need_volumes(struct call *call);
void places_list_volumes(struct call *call);
void places_resolve(struct call *call);      // for each named member
void places_vet(struct call *call);          // for each of the scratch's `claims`
void places_vet_in_files(struct call *call); // likewise, once compose has read the project
