// Words for what keeps a write from being recorded.
#pragma once

#include "common/wire/protocol.h"

// Lends a clause that can follow "since", or NULL for GAP_NONE.
const char *gap_explain(enum wire_gap gap);
