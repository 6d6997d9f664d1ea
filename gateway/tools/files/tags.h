// Turns the tags in what a key writes back into the secrets that they stand for.
#pragma once

#include "gateway/call/call.h"

// `fields` are those of a WIRE_WRITE, with its place, and outlive the operation. It changes their
// DATA and OLD_DATA, or fails the call. Uses call->step.
void tags_put_back(struct call *call, struct wire_out *fields, void (*then)(struct call *call));
