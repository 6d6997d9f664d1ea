// Observes one app for sandbox_diagnose, and runs the checks on it.
#pragma once

#include "gateway/call/tool.h"

struct examine_input {
    json_object *neighbours;
    bool is_deep; // it may use a debugger
};

// For inner.h, with that input. Its result is { summary, findings }.
extern const struct tool tool_examine;
