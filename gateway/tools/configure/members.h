// The stages that find a configure's members (plan.h), and what the key may do to them.
#pragma once

#include "gateway/call/call.h"

// Gives the entries of this host that the call names. It fails for a name that the key does not
// reach. `undone` is as in the scratch, or NULL.
json_object *members_find_named(const struct call *call, json_object *undone, struct error *err);

void members_list(struct call *call);
void members_inspect(struct call *call); // for each of `known`
void members_choose(struct call *call);
bool members_need_gathering(struct call *call);
void members_gather(struct call *call); // for each of `known` that this applies to
