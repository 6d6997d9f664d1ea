// What a tool declares. MCP, REST, OpenAPI and the manual's page all come from this.
#pragma once

#include "api/keyfile.h"
#include "gateway/call/arguments.h"

struct call;

struct tool {
    const char *name, *title;
    const char *description; // for a model that sees nothing else
    const char *result;      // for the manual
    const char *route;       // of its WebSocket, if it streams
    enum scope scope;
    const struct argument *const *arguments;
    bool covers_all_apps; // when no `app` is given
    bool is_idempotent, is_open_world;

    unsigned uses;      // the USES_ bits of services.h
    bool needs_sandbox; // it is ready by the time of `run`
    unsigned features;  // which its runner then has (wire/features.h)

    // Optional: refuses the call before it is recorded as started.
    int (*check)(json_object *arguments, struct error *err);
    // Ends, now or later, with call_succeed or call_fail.
    void (*run)(struct call *call);
};

int tool_check_scope(const struct tool *tool, enum scope scope, struct error *err);
