// The stages that find a configure's members (plan.h), and what the key may do to them.
#pragma once

#include "gateway/call/call.h"

// Gives the entries of this host that the call names. It fails for a name that the key does not
// reach. `undone` is as in the scratch, or NULL.
json_object *members_find_named(const struct call *call, json_object *undone, struct error *err);

void members_find_known(struct call *call); // adds those that matter to the census
void members_choose(struct call *call);
void members_admit(struct call *call); // for each member, once the census has gathered it
