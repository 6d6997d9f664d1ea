// The table of tools. MCP, REST, OpenAPI and the manual's page all come from it.
#pragma once

#include "api/keyfile.h"

struct call;

enum argument_type {
    ARGUMENT_TEXT,
    ARGUMENT_BYTES, // text that may hold NUL
    ARGUMENT_INTEGER,
    ARGUMENT_NUMBER,
    ARGUMENT_SWITCH,
    ARGUMENT_LIST, // of text
};

struct argument {
    const char *name;
    enum argument_type type;
    const char *help;
    double least, most;         // of a number; `most` is also the longest text, 4096 bytes if 0
    const char *const *choices; // ends with NULL
    bool required;
};

struct tool {
    const char *name, *title;
    const char *description; // for a model that sees nothing else
    const char *result;      // for the manual
    enum scope scope;
    const struct argument *const *arguments; // ends with NULL
    const char *subject;                     // the argument that the audit log records
    bool covers_all_apps;                    // when no `app` is given
    bool is_idempotent, is_open_world;

    // Optional: refuses the call before it is recorded as started.
    int (*check)(json_object *arguments, struct error *err);
    // Ends, now or later, with call_succeed or call_fail.
    void (*run)(struct call *call);
};

#define ARGUMENTS(...) ((const struct argument *const[]){ __VA_ARGS__, NULL })
#define ARGUMENT(...) (&(const struct argument){ __VA_ARGS__ })

extern const struct tool *const tools[]; // ends with NULL
extern const struct tool tool_status, tool_exec_command, tool_read_file, tool_list_processes,
    tool_check_connectivity, tool_job, tool_inspect_app, tool_read_logs, tool_write_file,
    tool_edit_file, tool_reset;

// Not in the table: it is what the WebSocket route runs.
extern const struct tool tool_stream;

// Arguments that several tools share.
extern const struct argument argument_app, argument_rescue;
extern const char *const encoding_names[], *const from_names[];

// Finds a tool of any scope; `scope` only limits what the error suggests.
const struct tool *tool_find(const char *name, enum scope scope, struct error *err);
int tool_check_scope(const struct tool *tool, enum scope scope, struct error *err);

// Gives the arguments that the tool knows, checked, with choices in their one spelling.
// Others are left out, since some clients add their own, and are named in `ignored`.
json_object *tool_read_arguments(const struct tool *tool, json_object *given, struct buf *ignored,
                                 struct error *err);

// Adds the bytes of a checked argument, decoded as the argument named `encoding` says.
int tool_read_bytes(json_object *arguments, const char *name, const char *encoding, struct buf *out,
                    struct error *err);
