// What an app has logged since an action.
#pragma once

#include "gateway/call/call.h"

// Notes in `mark` where the log ends, and the errors that the app was logging already.
void news_mark(struct call *call, json_object *mark, void (*then)(struct call *call));

// Sets the result's `logs` to what follows the mark, and tells whether that has a new error.
void news_read(struct call *call, json_object *mark,
               void (*then)(struct call *call, bool has_error));

// Both use call->step and call->state, and `mark` outlives them.
