// Reads arguments as models and clients really send them, such as "50" for 50. Pure.
#pragma once

#include "gateway/call/arguments.h"

// Gives the arguments with whatever has one meaning in its declared name and type, and without
// those that only stand for "not set". All else stays as it is, for arguments_read to refuse.
json_object *coerce_arguments(const struct argument *const *declared, json_object *given);
