// What a write would do, for whoever is asked to approve it.
#pragma once

#include "gateway/call/call.h"

// Sends WIRE_WRITE with these fields as a preview, and ends the call with { path, diff, proof }.
void preview_start(struct call *call, struct wire_out *fields, double seconds);
