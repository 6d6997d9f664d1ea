// Observes one app for sandbox_diagnose, and runs the checks on it.
#pragma once

#include "gateway/call/tool.h"

// For inner.h. Its arguments are `neighbours`, and `is_deep` if it may use a debugger.
// Its result is { summary, findings }.
extern const struct tool tool_examine;
