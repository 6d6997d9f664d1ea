// Asks an app's sandbox.check, as an inner call (gateway/call/inner.h).
#pragma once

#include "gateway/call/inner.h"

// Its result has `has_check`. If that could be asked it also has `passed`, and if not so, `why`.
extern const struct tool tool_ask_check;
