// The gateway's hold on one sandbox: it runs the pass and opens the link, once for all callers,
// and restarts a sandbox whose runner cannot be reached.
#pragma once

#include "gateway/sandbox/link.h"
#include "reconcile/pass.h"

struct sessions {
    const struct site *site;
    struct list all;
};

struct session {
    struct node node;
    struct sessions *sessions;
    char app_id[ID_LENGTH + 1];
    enum role role;
    size_t users;

    // Known once it has been ready.
    struct op *link;
    struct blueprint *blueprint;
    struct account account; // whom the runner runs as
    char run[9];            // differs for every start of a sandbox

    bool is_linked, is_checked; // checked: no event has come since the last pass
    struct op *work, *liveness_check, *idle;
    struct list waiters;
    struct history history;
    enum pass_goal goal;
    int strikes; // failed links since callers began to wait
    bool restarted;
    struct wire_out owed_kills; // a JOB field for each that was cancelled while there was no link
    char *failure;              // why the last attempt failed, or NULL
};

// Every session_use is matched by a session_release. An unused one is forgotten after 10 minutes.
struct session *session_use(struct sessions *sessions, const char *app_id, enum role role);
void session_release(struct session *session);
const struct session *session_find(const struct sessions *sessions, const char *app_id);

bool session_is_ready(const struct session *session);

// Calls back when it is ready, or with an error that is fit for the caller.
// With GOAL_REPLACE, it is a fresh one.
void session_prepare(struct session *session, struct op **slot, enum pass_goal goal, op_done *done,
                     void *owner);

// A request went unanswered. If the link is mute it is opened anew, which may restart the sandbox.
void session_check_liveness(struct session *session);

// Kills a job, now or as soon as there is a link again.
void session_kill_job(struct session *session, const char *job_id);

void sessions_note_change(struct sessions *sessions, const char *app_id, bool is_gone);
void sessions_close(struct sessions *sessions); // after every release

// Says that an inspected app is down, how it ended, and what can be done meanwhile.
void session_explain_stopped_app(json_object *app, struct error *err);
