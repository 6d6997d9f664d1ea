// What a tool declares. MCP, REST, OpenAPI and the manual's page all come from this.
#pragma once

#include "gateway/api/entry.h"
#include "gateway/api/keyfile.h"
#include "gateway/call/arguments.h"
#include "reconcile/plan/role.h"

struct call;

struct tool {
    const char *name, *title;
    const char *description; // for a model that sees nothing else
    const char *result;      // for the manual
    // Its fields, for OpenAPI. They are text, or end in :integer, :number or :boolean; then in ? if
    // they can be null. name{...} is an object, name[] a list of text, and name[]{...} of objects.
    // The name ... says that there are other fields too.
    const char *shape;
    const char *route; // of its WebSocket, if it streams
    enum scope scope;
    enum scope scope_beyond_clones; // if an app that is no clone needs more
    const struct argument *const *arguments;
    bool covers_all_apps;    // when no `app` is given; any tool does when a `project` is; but no
                             // call that changes something
    bool covers_replicas;    // so a service is not ambiguous, nor the apps that it points to
    bool knows_removed_apps; // so it runs with no app, if the `app` that it is given is not found
    bool is_idempotent, is_open_world;
    bool has_preview;       // see struct call
    bool masks;             // its result can hold masked secrets
    bool is_about_approval; // only a key that needs approval is shown it

    unsigned uses;      // the USES_ bits of services.h
    bool needs_sandbox; // it is ready by the time of `run`

    // Optional: whether the arguments point to this app, when they name none; and to which of its
    // containers, in place of `in` and `rescue`.
    bool (*points_to)(json_object *arguments, const struct app_entry *entry, enum role *role);
    const struct argument *pointer; // the one that does so; with it, a call covers one app
    // Optional: fails with a better error than a lookup's, if the arguments point to no app.
    int (*explain_absence)(json_object *arguments, struct error *err);
    // Optional: lends the entry that the call is for, if it needs no container and so no lookup.
    json_object *(*recall_app)(const struct call *call);
    // Optional, above SCOPE_READ: whether these arguments only read, follow or kill, and so need no
    // approval.
    bool (*is_passive)(json_object *arguments);
    // Optional: refuses the call before it is recorded as started.
    int (*check)(json_object *arguments, struct error *err);
    // Ends, now or later, with call_succeed or call_fail.
    void (*run)(struct call *call);
    // Optional: gives a shorter form of a result, with the same facts, for the text that a model
    // reads.
    json_object *(*abridge)(json_object *result);
    void (*proceed)(struct call *call); // for one that runs as a procedure (gateway/procedures/)
};

bool tool_is_shown(const struct tool *tool, const struct key *key);
// Whether a call with these checked arguments is one that an approval is needed for.
bool tool_changes_something(const struct tool *tool, json_object *arguments);

// The refusal names the key to ask for.
int tool_check_scope(enum scope needed, enum scope scope, struct error *err);
