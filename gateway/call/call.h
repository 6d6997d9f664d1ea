// One call of a tool, from its checks to its audit line. Cancelling the operation is the client's
// cancel or hang-up: it kills the job that the call started.
#pragma once

#include "gateway/auth/caller.h"
#include "gateway/call/arguments.h"

enum { JOB_ID_LENGTH = 20 };

// Seconds to wait for a sandbox: under the 60 at which many MCP clients give up.
enum { CALL_SANDBOX_TIMEOUT = 45 };

struct call_request {
    const struct caller *caller; // outlives the call
    const struct tool *tool;
    json_object *arguments;  // as given; may be NULL
    int default_wait;        // seconds that a command is waited for; 0 for until its end
    struct channel *channel; // of the stream tool
    void (*done)(void *owner, json_object *result, const struct error *err);
    void *owner;
};

struct call {
    struct op op;
    struct node node;
    struct call_request request;
    struct gateway *gateway;
    char id[13];
    double began;

    json_object *arguments; // checked
    json_object *result;    // for the tool to fill
    json_object *app;       // its entry (names.h); NULL if the call covers all apps
    const char *app_id;

    // The tool's to use. When the call ends these are cancelled, and then `free_state` runs.
    struct op *step, *timer, *following;
    void *state;
    void (*free_state)(void *state);

    struct session *session; // set by call_use_session
    op_done *sandbox_done;
    link_done *answer_done;
    void (*app_done)(struct call *call, json_object *app);
    char job_id[JOB_ID_LENGTH + 1];
    bool owns_job; // it is killed if the caller leaves

    bool has_searched_afresh, is_announced, is_forwarded;
};

void call_start(struct op **slot, const struct call_request *request);

// Each ends the call and frees it.
void call_succeed(struct call *call);
void call_fail(struct call *call, const struct error *err);
void call_refuse(struct call *call, enum error_kind kind, const char *format, ...) PRINTF(3, 4);

// If there is an error, fails the call and returns true.
bool call_failed(struct call *call, const struct error *err);

// Gives zeroed memory that lives as long as the call. `clear` releases what it points to.
void *call_new_state(struct call *call, size_t size, void (*clear)(void *state));

// Adds a sentence to the result's `note`.
void call_note(struct call *call, const char *format, ...) PRINTF(2, 3);

// Sets call->session, without making it ready.
void call_use_session(struct call *call, enum role role);

// Makes the sandbox (or with `rescue`, the rescue container) ready, within `patience` seconds.
// `done` gets the call as its owner, and runs before this returns if the link is already live.
void call_prepare_sandbox(struct call *call, enum pass_goal goal, double timeout, op_done *done);
void call_need_sandbox(struct call *call, op_done *done); // the same, with the usual values

// Sends the runner a request that a helper process serves, with a time limit.
void call_ask(struct call *call, enum wire_type type, struct wire_out *fields, double seconds,
              link_done *done);

// Inspects the app. `done` is not called if that fails or the key no longer reaches it.
void call_inspect_app(struct call *call, void (*done)(struct call *call, json_object *app));

void calls_end_for_shutdown(struct gateway *gateway);
