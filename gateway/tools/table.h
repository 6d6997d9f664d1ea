// Every tool that there is.
#pragma once

#include "gateway/call/tool.h"

extern const struct tool *const tools[]; // those of MCP and REST; ends with NULL

// Finds a tool of any scope; the key only limits what the error suggests.
const struct tool *tool_find(const char *name, const struct key *key, struct error *err);

const struct tool *tool_find_any(const char *name); // also one that streams; or NULL

// Other tools use these through inner.h.
extern const struct tool tool_read_logs, tool_read_file, tool_check_connectivity, tool_undo,
    tool_diagnose, tool_history;

// These stream, and are reached by their routes.
extern const struct tool tool_stream, tool_copy_in, tool_copy_out, tool_forward;

// The input of sandbox_undo when a rollback previews it, before the app is stopped. Its result then
// has the change's `paths`.
struct undo_input {
    json_object *restored_first; // paths, as its members
};
