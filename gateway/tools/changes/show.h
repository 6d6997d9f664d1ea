// Shows one change: its files, and a unified diff with secrets masked.
#pragma once

#include "gateway/call/call.h"

#define SHOW_SHAPE "files[]{path kind from} diff truncated:boolean "

// Ends the call.
void show_start(struct call *call);
