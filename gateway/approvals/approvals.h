// Calls that wait for a person. The database is the only record of them, and each transition is one
// statement that names the state that it leaves, so no two parties can make the same one.
//
//     pending ──▶ approved ──▶ (it runs, and gains an outcome)
//         └─────▶ denied, expired, withdrawn by its key, or cancelled with its key or its app
#pragma once

#include "gateway/api/entry.h"
#include "gateway/approvals/approval.h"
#include "gateway/approvals/notify.h"
#include "gateway/apps/local.h"
#include "gateway/auth/audit.h"
#include "gateway/auth/keyring.h"
#include "gateway/store/store.h"

struct approvals {
    // Set by the owner.
    struct store *store;
    struct keyring *keyring;
    struct audit *audit;
    const struct local_apps *local_apps;
    struct outbox *outbox;
    double lifetime;
    // Runs an approved call that is no stream, and ends with approvals_finish.
    void (*run)(struct approvals *approvals, const struct approval *approval);

    struct list transitions;
    struct list followers; // waiters, woken after each transition
    json_object *unstored; // outcomes by ID, until the database has taken them
    struct op *sweeping, *tidying, *recovering, *storing;
};

void approvals_open(struct approvals *approvals);
void approvals_close(struct approvals *approvals);

// The transitions. Each is made even if its operation is cancelled, and its slot may be NULL.

struct approval_request {
    char *id; // the call's. If the same request already waits, it is overwritten with that one's
    const struct key *key;
    const struct app_entry *app;
    bool is_stream;
    json_object *summary; // { key, peer, via, tool, details }
    json_object *request; // { arguments, is_for_model, has_live_input, preview }
};

// Fails with ERR_TOO_MANY past the key's share.
void approvals_add(struct approvals *approvals, struct op **slot,
                   const struct approval_request *request, op_done *done, void *owner);

struct ruling {
    const char *id;
    enum approval_state state;
    const char *decided_by, *message; // may be NULL
    double grant_seconds;
};

// Fails with ERR_CHANGED_SINCE if it is no longer pending.
void approvals_settle(struct approvals *approvals, struct op **slot, const struct ruling *ruling,
                      op_done *done, void *owner);
void approvals_finish(struct approvals *approvals, const char *id, json_object *result,
                      const struct error *err);
// Ends every grant of that approval's key in its container.
void approvals_end_grant(struct approvals *approvals, struct op **slot, const char *id,
                         op_done *done, void *owner);

// Settles a pending row if its time, its key or its container has gone. Lends the reason, or NULL.
const char *approvals_end_if_lapsed(struct approvals *approvals, const struct approval *approval);

// The queries. A row has its `request` only where that is said.

void approvals_load(struct approvals *approvals, struct op **slot, const char *id,
                    bool with_request, store_done *done, void *owner);
// Reads what that gave, with its outcome even if a full disk keeps that from being stored.
struct approval approvals_read_loaded(const struct approvals *approvals, json_object *rows);
// Those in a state that are about a key's apps, oldest first, with `request` unless that is large.
// The state "granted" gives those whose grant is in force.
void approvals_list(struct approvals *approvals, struct op **slot, const struct key *viewer,
                    const char *state, store_done *done, void *owner);
// Gives the approval whose grant lets a key go on in this container, if there is one.
void approvals_find_grant(struct approvals *approvals, struct op **slot, const struct key *key,
                          const char *app_id, store_done *done, void *owner);
