// The gateway's hold on one sandbox: it runs the pass and opens the link, once for all callers,
// and restarts a sandbox whose runner cannot be reached.
#pragma once

#include "gateway/sandbox/host_binds.h"
#include "gateway/sandbox/link.h"
#include "reconcile/pass.h"

struct session;
typedef void session_binds_done(void *session, bool has_exposed, const struct error *err);

struct sessions {
    const struct site *site;
    void (*linked)(struct sessions *sessions,
                   struct session *session); // optional: for each new link
    struct list all;
    struct host_binds host_binds;
    enum wire_gap host_gap; // why a runner under the host's own kernel cannot record commands
    // Set by the owner: swaps.h's check, which is built on sessions.
    void (*check_binds)(struct session *session, struct op **slot, session_binds_done *done);
    // Likewise, that of gateway/ledger/wind_up.h.
    void (*wind_up)(struct session *session, struct op **slot, double seconds, op_done *done,
                    void *owner);
};

enum session_state {
    SESSION_UNCHECKED, // the next call needs a pass first; there may still be a link
    SESSION_CHECKING,  // a pass is under way
    SESSION_LINKING,   // the runner has not greeted us yet
    SESSION_VERIFYING, // it is being made sure that no bind has been swapped for a link
    SESSION_RETRYING,  // a link has failed, and the next pass is due in a moment
    SESSION_READY,
};

struct session {
    struct node node;
    struct sessions *sessions;
    char app_id[ID_LENGTH + 1];
    enum role role;
    enum session_state state;
    size_t users; // the calls that hold it

    // Known once it has been ready.
    struct op *link;
    struct blueprint *blueprint;
    struct account account;                  // whom the runner runs as
    char home[256];                          // of that user
    int64_t started;                         // on the Engine's clock
    char run[9];                             // differs for every start of a sandbox
    enum wire_gap gap;                       // why its runner cannot record commands
    struct wire_out pins;                    // for each request that writes (common/files/pins.h)
    bool has_exposed_bind, has_sound_mounts; // see swaps.h
    bool is_ruled_out;                       // by the app's labels or the settings

    // Kept here for the tools, until the sandbox starts again.
    struct app_user app_user;
    double app_user_until; // see gateway/tools/identify.h

    int64_t commanded_at; // when its last command ended, on the Engine's clock

    bool has_changed; // an event has come since the last pass began
    struct op *work, *tidying, *liveness_check, *idle;
    struct list waiters;
    struct attempts attempts, tidy_attempts;
    enum pass_goal goal;
    int unproven_starts;        // see struct pass_request
    int strikes;                // failed links since callers began to wait
    struct wire_out owed_kills; // a JOB field for each that was cancelled while there was no link
    char *failure;              // why the last attempt failed, or NULL
    double failed_at;
    char *refusal;        // by the app's labels or the settings, which do not change; or NULL
    struct op *collector; // of the changes in its spool
    bool restarted;       // since callers began to wait
    bool awaits_image;

    // For watch.c. The first two are about the sandbox's present run.
    bool is_watched;
    double watch_tried_at;
    struct op *watching, *watch_over;
    struct list watch_waiters;
};

// Every session_use is matched by a session_release. An unused one is forgotten after 10 minutes.
struct session *session_use(struct sessions *sessions, const char *app_id, enum role role);
void session_release(struct session *session);
struct session *session_find(const struct sessions *sessions, const char *app_id, enum role role);

// Whether a call may use it as it is.
bool session_is_ready(const struct session *session);
// Fails if it is not worth waiting for: it was refused, has just failed, or waits for its image.
int session_check_hope(const struct session *session, struct error *err);

// Calls back when it is ready, or with an error that is fit for the caller.
// With another goal than GOAL_CONVERGE, the runner is a fresh one. Tools use prepare.h.
void session_prepare(struct session *session, struct op **slot, enum pass_goal goal, op_done *done,
                     void *owner);

// Sends the runner a request that a helper process serves, and adds its time limit to the fields.
// It counts against the share of the key with this name.
void session_ask(struct session *session, const char *key, struct op **slot, enum wire_type type,
                 struct wire_out *fields, double seconds, link_done *done, void *owner);

// Kills a job, now or as soon as there is a link again.
void session_kill_job(struct session *session, const char *job_id);

void sessions_note_change(struct sessions *sessions, const char *app_id, bool is_gone);
// A container has been created, whose binds may lie in an app's.
void sessions_note_creation(struct sessions *sessions);
// Runs a pass with GOAL_TIDY, as the controller does, in case there is none.
void sessions_tidy(struct sessions *sessions, const char *app_id, enum role role);
void sessions_close(struct sessions *sessions); // after every release

// Says that an inspected app is down, how it ended, and what can be done meanwhile.
void session_explain_stopped_app(json_object *app, enum role role, struct error *err);
