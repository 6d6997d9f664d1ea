// Hands a call to the peer that has its app, with the caller's key. That peer checks the key,
// runs the tool and writes the audit line. Closing the connection cancels the call there.
#pragma once

#include "gateway/call/call.h"

void proxy_call(struct call *call, struct peers *peers);
