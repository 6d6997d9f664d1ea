// Reads arguments as models and clients really send them, such as "50" for 50. Pure.
#pragma once

#include "gateway/call/arguments.h"

// Gives the arguments with whatever has one meaning in its declared name and type, and without
// those that only stand for "not set". All else stays as it is, for arguments_read to refuse.
json_object *coerce_arguments(const struct argument *const *declared, json_object *given);

// For a call that changes something: refuses a request to do less than that, such as a dry run,
// which would otherwise be ignored.
int coerce_check_ignorable(const struct argument *const *declared, json_object *coerced,
                           struct error *err);
