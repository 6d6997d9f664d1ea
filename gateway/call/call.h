// One call, as its tool sees it. The checks before it and the audit around it are in dispatch/.
#pragma once

#include "common/budget.h"
#include "gateway/activity/activity.h"
#include "gateway/activity/excerpt.h"
#include "gateway/api/stream.h"
#include "gateway/approvals/approvals.h"
#include "gateway/apps/local.h"
#include "gateway/apps/peers.h"
#include "gateway/auth/caller.h"
#include "gateway/call/tool.h"
#include "gateway/chores/chore.h"
#include "gateway/copies/copies.h"
#include "gateway/jobs/jobs.h"
#include "gateway/ledger/ledger.h"
#include "gateway/ledger/roster.h"
#include "gateway/sandbox/prepare.h"
#include "gateway/sandbox/session.h"
#include "net/websocket.h"

// The client's WebSocket, as a call that streams sees it.

struct call;

struct stream_io {
    struct op *socket;
    struct claim claim; // among its key's open calls, from the handshake on

    bool awaits_input; // its job's stdin is open

    // Set by the call once it has said "started". Both may end it.
    struct call *call;
    void (*message)(struct call *call, bool is_text, const char *data, size_t length);
    void (*drained)(struct call *call);
};

// How many bytes may wait in each direction. A key with many calls open gets little for each, so
// that its streams together stay small.
static inline size_t stream_io_window(const struct stream_io *io) {
    enum { MANY_CALLS = 16, NARROW = 32 * 1024 };
    return claim_total(&io->claim) > MANY_CALLS ? NARROW : STREAM_FULL;
}

// The parts of a gateway that tools work with. A call has only those that its tool declares; the
// others are NULL.

enum {
    USES_ENGINE = 1 << 0,
    USES_SANDBOX = 1 << 1,
    USES_APPS = 1 << 2,
    USES_CHANGES = 1 << 3,
    USES_ACTIVITY = 1 << 4,
    USES_APPROVALS = 1 << 5,
    USES_PROCEDURES = 1 << 6,
    USES_HISTORY = 1 << 7,
    USES_COPIES = 1 << 8,
};

struct services {
    const struct site *site;   // USES_ENGINE
    struct sessions *sessions; // USES_SANDBOX

    // USES_APPS
    struct local_apps *local_apps;
    struct peers *peers;
    const char *url; // of this gateway

    const struct ledger *ledger;   // USES_CHANGES
    struct activity *activity;     // USES_ACTIVITY
    struct approvals *approvals;   // USES_APPROVALS
    struct procedures *procedures; // USES_PROCEDURES
    struct history *history;       // USES_HISTORY
    struct chores *chores;         // USES_COPIES
    struct copies *copies;         // USES_COPIES
    struct roster *roster;         // USES_SANDBOX
    struct jobs *jobs;             // USES_SANDBOX
    struct audit *audit;           // always
};

enum { JOB_ID_LENGTH = 20, CALL_ID_LENGTH = 12 };

struct call {
    const struct tool *tool;
    const struct caller *caller;
    struct stream_io *stream; // if the tool streams
    struct services services;
    double began;

    json_object *arguments; // checked
    const void *input;      // what an outer call has for it besides, of a type that the tool names
    json_object *result;    // for the tool to fill
    struct app_entry *app;  // NULL if the call covers all apps
    const char *app_id;

    // The tool's own. When the call ends the two slots are cancelled, and then `free_state` runs.
    struct op *step, *timer;
    void *state;
    void (*free_state)(void *state);

    struct session *session; // set by call_use_session, and by call_prepare_sandbox
    double answer_by;        // when its protocol can wait no longer, or 0
    bool is_for_model;       // see dispatch_request
    char job_id[JOB_ID_LENGTH + 1];
    struct job *job;    // if it has started a command
    bool owns_job;      // it is killed if the caller leaves
    bool has_procedure; // `job_id` is that of one which it began
    char *progress;     // what it is doing, in words for whoever waits; or NULL

    char id[CALL_ID_LENGTH + 1];          // also that of its approval
    struct excerpt stdin_excerpt, output; // a stream's, for the activity

    // For a tool that `has_preview`. A preview changes nothing, and gives { path, diff, proof }.
    // With that proof, the call fails unless the file is still as it was then.
    bool is_preview;
    const char *proof;

    // For one that goes through stages (gateway/procedures/stages.h). The tool sets the first two,
    // of which a procedure stores the first. The slot is for work that outlasts a stage.
    json_object *memory, *scratch;
    struct op *companion;
    struct position {
        const struct sequence *sequence;
        const struct stage *stage;
        size_t item;
        int repeats;
        void (*then)(struct call *call, json_object *found);
    } position, outer_positions[6];
    size_t depth; // of sequences within sequences
    bool is_procedure, follows_procedure;

    void (*ended)(struct call *call, const struct error *err); // the dispatcher's
};

// Each ends the call and frees it.
void call_succeed(struct call *call);
void call_fail(struct call *call, const struct error *err);
void call_refuse(struct call *call, enum error_kind kind, const char *format, ...) PRINTF(3, 4);

// If there is an error, fails the call and returns true.
bool call_failed(struct call *call, const struct error *err);

// Gives zeroed memory that lives as long as the call, in place of any earlier state. `clear`
// releases what it points to.
void *call_new_state(struct call *call, size_t size, void (*clear)(void *state));

// Adds a sentence to the result's `note`.
void call_note(struct call *call, const char *format, ...) PRINTF(2, 3);

void call_set_progress(struct call *call, const char *words);

// Makes the call one on another container, of which the caller has made sure that its key reaches
// it.
void call_turn_to(struct call *call, json_object *entry);

// Sets call->session, without making it ready.
void call_use_session(struct call *call, enum role role);

// The container that the arguments `in` and `rescue` choose.
enum role call_asked_role(const struct call *call);
bool call_is_in_app(const struct call *call);
// The least that a key needs for this call, as far as its arguments and app are known.
enum scope call_scope(const struct call *call);

// The next two use call->step, and pass the call to `done` as its owner.

// Makes call->session ready. If there is none yet, it takes that of the asked role.
void call_prepare_sandbox(struct call *call, struct prepare_request request);

// Sends the runner a request that a helper process serves, with a time limit.
void call_ask(struct call *call, enum wire_type type, struct wire_out *fields, double seconds,
              link_done *done);

// For the dispatcher. The first readies the sandbox if the tool needs it, and runs the tool.
void call_run(struct call *call);
// Cancels and releases all that the tool has begun.
void call_clear(struct call *call);
