// Decides from two configs (wishes.h) whether a rewrite did what was wished, and nothing else.
// Pure.
#pragma once

#include "base/error.h"
#include "base/json.h"

// The error says what is wrong without quoting the files. `strays` gets, as one text each, the
// values that changed unasked.
int proof_check(json_object *before, json_object *after, json_object *wishes, json_object *strays,
                struct error *err);
