#include "gateway/approvals/approvals.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "gateway/api/errors.h"

static const double SWEEP_EVERY = 0.5, TIDY_EVERY = 600, KEPT_FOR = 24 * 3600, RETRY_AFTER = 2;
// A key's share of bytes, of pending requests and again of ended ones. Each counts for at least
// LEAST_SIZE, and that limits their number too.
enum {
    SHARE = 32 << 20,
    MAX_PENDING = 64,
    LEAST_SIZE = SHARE / MAX_PENDING,
    LEAST_ENDED_SIZE = 32 << 10,
    LISTED_WHOLE = 32 << 10
};

#define COLUMNS                                                                           \
    "id, state, time, expires, key_digest, app, app_id, is_stream, decided_by, message, " \
    "grant_ends, summary"

// A caller whose wait has run out often sends the same call again.
#define SAME_REQUEST(key, app, request, summary)                                     \
    "state = 'pending' AND NOT is_stream AND key_digest = " key " AND app_id = " app \
    " AND request = " request " AND summary ->> 'tool' = " summary " ->> 'tool'"

struct transition {
    struct node node;
    struct approvals *approvals;
    struct op *writing;
    struct list waiters;
    struct error refusal; // if the statement changes no row
    char *id;             // the waiter's, which becomes the row's; or NULL
    void (*then)(struct approvals *approvals, const struct approval *approval);
};

static void transition_free(struct transition *transition) {
    list_remove(&transition->node);
    op_cancel(&transition->writing);
    free(transition);
}

static void on_transition(void *owner, json_object *rows, const struct error *err) {
    struct transition *transition = owner;
    struct error failure = transition->refusal;
    if (err)
        error_format(&failure, ERR_UNAVAILABLE,
                     "the state database cannot be written (%s), so nothing was done. The operator "
                     "must make room for it",
                     err->text);
    struct approval approval = approval_of(json_at(rows, 0));
    if (approval.row && transition->id && transition->waiters.count)
        snprintf(transition->id, strlen(transition->id) + 1, "%s", approval.id);
    if (approval.row && transition->then)
        transition->then(transition->approvals, &approval);
    waiters_wake(&transition->waiters, json_length(rows) ? NULL : &failure);
    waiters_wake(&transition->approvals->followers, NULL);
    transition_free(transition);
}

// The transaction gives the row if it has taken the step.
static struct transition *transition_start(struct approvals *approvals, struct op **slot,
                                           struct transaction *transaction, op_done *done,
                                           void *owner) {
    struct transition *transition = xalloc(sizeof *transition);
    transition->approvals = approvals;
    list_append(&approvals->transitions, &transition->node);
    if (slot)
        waiters_join(&transition->waiters, slot, done, owner);
    store_run(approvals->store, &transition->writing, transaction, on_transition, transition);
    return transition;
}

static void add_changed_row(struct transaction **transaction, const char *id) {
    transaction_add(transaction,
                    "SELECT " COLUMNS ", request FROM approvals WHERE id = ? AND changes()",
                    VALUES(value_text(id)));
}

// As a line of the held call itself.
static void publish(struct approvals *approvals, const struct approval *approval,
                    const char *outcome) {
    struct key key = { .name = (char *)approval->key };
    struct caller caller = { &key, .via = approval->via };
    auto_json *content = json_new_object();
    struct error logged_already;
    snprintf(key.digest.hex, sizeof key.digest.hex, "%s", approval->key_digest);
    snprintf(caller.peer, sizeof caller.peer, "%s", approval->peer);
    json_set_text(content, "decided_by", approval->decided_by);
    json_set_text(content, "error", approval->message);
    audit_publish(approvals->audit,
                  &(struct audit_record){ &caller, approval->id, approval->app, approval->tool,
                                          approval->details, outcome, .seconds = -1,
                                          .content = content },
                  &logged_already);
}

static const char *find_lapse(struct approvals *approvals, const struct approval *approval,
                              enum approval_state *state) {
    const struct local_apps *local_apps = approvals->local_apps;
    const struct key *key = keyring_find(approvals->keyring, approval->key_digest);
    *state = APPROVAL_CANCELLED;
    if (!key || !key_reaches(key, approval->app))
        return "its key was revoked, has expired, or no longer reaches the app";
    if (local_apps_is_current(local_apps) && !local_apps_name(local_apps, approval->app_id))
        return "the app's container was removed or recreated";
    *state = APPROVAL_EXPIRED;
    return timestamp_now() >= approval->expires ? "nobody decided in time" : NULL;
}

const char *approvals_end_if_lapsed(struct approvals *approvals, const struct approval *approval) {
    struct ruling ruling = { approval->id };
    if ((ruling.message = find_lapse(approvals, approval, &ruling.state)))
        approvals_settle(approvals, NULL, &ruling, NULL, NULL);
    return ruling.message;
}

static void sweep(void *owner);

static void on_pending_listed(void *owner, json_object *rows, const struct error *err) {
    struct approvals *approvals = owner;
    json_each (row, rows) {
        struct approval approval = approval_of(row);
        approvals_end_if_lapsed(approvals, &approval);
    }
    if (err || json_length(rows))
        timer_start(&approvals->sweeping, SWEEP_EVERY, sweep, approvals);
}

static void sweep(void *owner) {
    struct approvals *approvals = owner;
    store_ask(approvals->store, &approvals->sweeping,
              "SELECT id, expires, key_digest, app, app_id FROM approvals WHERE state = 'pending'",
              NULL, on_pending_listed, approvals);
}

static void on_added(struct approvals *approvals, const struct approval *approval) {
    if (!json_get_int(approval->row, "is_new"))
        return;
    log_info("a call waits for approval", "id", approval->id, "key", approval->key, "app",
             approval->app);
    publish(approvals, approval, "pending");
    notify_of_approval(approvals->outbox, approval);
    if (!approvals->sweeping)
        sweep(approvals);
}

static int64_t from_now(double seconds) {
    return timestamp_now() + (int64_t)(seconds * (double)NANOSECONDS);
}

// Drops ended requests that are a day old, or past their key's share.
static void add_tidying(struct transaction **transaction) {
    transaction_add(
        transaction,
        "DELETE FROM approvals WHERE state <> 'pending' AND grant_ends < ?1"
        " AND (state <> 'approved' OR outcome NOT NULL) AND (time < ?2 OR id IN ("
        "  SELECT id FROM ("
        "    SELECT id, sum(max(size, ?4)) OVER (PARTITION BY key_digest ORDER BY time DESC)"
        "    AS total FROM approvals WHERE state <> 'pending') WHERE total > ?3))",
        VALUES(value_number(timestamp_now()), value_number(from_now(-KEPT_FOR)),
               value_number(SHARE), value_number(LEAST_ENDED_SIZE)));
}

static void tidy(void *owner) {
    struct approvals *approvals = owner;
    struct transaction *transaction = NULL;
    add_tidying(&transaction);
    store_run(approvals->store, NULL, transaction, NULL, NULL);
    timer_start(&approvals->tidying, TIDY_EVERY, tidy, approvals);
}

void approvals_add(struct approvals *approvals, struct op **slot,
                   const struct approval_request *request, op_done *done, void *owner) {
    struct transaction *transaction = NULL;
    const char *whole = json_line(request->request);
    add_tidying(&transaction);
    // The condition is the rule of budget.h.
    transaction_add(
        &transaction,
        "INSERT INTO approvals (id, state, time, expires, key_digest, app, app_id, is_stream, "
        "size, summary, request)"
        " SELECT ?1, 'pending', ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10 FROM ("
        "  SELECT total(max(size, ?11)) FILTER (WHERE key_digest = ?4) AS own,"
        "    total(max(size, ?11)) FILTER (WHERE key_digest <> ?4) AS others"
        "  FROM approvals WHERE state = 'pending')"
        " WHERE own + max(?8, ?11) <= min(?12, (3 * ?12 - others) / 2) AND (?7 OR NOT EXISTS ("
        "  SELECT 1 FROM approvals WHERE " SAME_REQUEST("?4", "?6", "?10", "?9") "))",
        VALUES(value_text(request->id), value_number(timestamp_now()),
               value_number(from_now(approvals->lifetime)), value_text(request->key->digest.hex),
               value_text(request->app->name), value_text(request->app->id),
               value_number(request->is_stream), value_number((int64_t)strlen(whole)),
               value_text(json_line(request->summary)), value_text(whole), value_number(LEAST_SIZE),
               value_number(SHARE)));
    transaction_add(
        &transaction,
        "SELECT " COLUMNS
        ", id = ?1 AS is_new FROM approvals WHERE id = ?1 OR (NOT changes() AND " SAME_REQUEST(
            "?2", "?3", "?4", "?5") ")",
        VALUES(value_text(request->id), value_text(request->key->digest.hex),
               value_text(request->app->id), value_text(whole),
               value_text(json_line(request->summary))));
    struct transition *transition = transition_start(approvals, slot, transaction, done, owner);
    transition->then = on_added;
    transition->id = request->id;
    error_format(&transition->refusal, ERR_TOO_MANY,
                 "this key has its share of calls that wait for approval, at most %d and %d MiB; "
                 "wait for a decision, or withdraw some with sandbox_approval",
                 MAX_PENDING, SHARE >> 20);
}

// A stream's own call is still open, and runs or records its end itself.
static void on_settled(struct approvals *approvals, const struct approval *approval) {
    if (approval->is_stream)
        return;
    if (approval->state == APPROVAL_APPROVED)
        approvals->run(approvals, approval);
    else
        publish(approvals, approval, approval_states[approval->state]);
}

void approvals_settle(struct approvals *approvals, struct op **slot, const struct ruling *ruling,
                      op_done *done, void *owner) {
    struct transaction *transaction = NULL;
    transaction_add(
        &transaction,
        "UPDATE approvals SET state = ?2, decided_by = ?3, message = ?4, grant_ends = ?5, size = 0,"
        " outcome = CASE WHEN is_stream THEN '{}' END WHERE id = ?1 AND state = 'pending'",
        VALUES(value_text(ruling->id), value_text(approval_states[ruling->state]),
               value_text(ruling->decided_by), value_text(ruling->message),
               value_number(ruling->grant_seconds > 0 ? from_now(ruling->grant_seconds) : 0)));
    add_changed_row(&transaction, ruling->id);
    // With that gone, nothing is left that could run a second time.
    transaction_add(&transaction, "UPDATE approvals SET request = NULL WHERE id = ?",
                    VALUES(value_text(ruling->id)));
    struct transition *transition = transition_start(approvals, slot, transaction, done, owner);
    transition->then = on_settled;
    error_format(&transition->refusal, ERR_CHANGED_SINCE,
                 "the request was decided, or ended, a moment ago");
}

static struct transaction *write_outcomes(const struct approvals *approvals) {
    struct transaction *transaction = NULL;
    json_each_member (member, approvals->unstored)
        transaction_add(&transaction,
                        "UPDATE approvals SET outcome = ?2, size = length(?2) WHERE id = ?1 AND "
                        "outcome IS NULL",
                        VALUES(value_text(json_member_key(member)),
                               value_text(json_line(json_member_value(member)))));
    return transaction;
}

static void store_outcomes(void *owner);

static void on_outcomes_stored(void *owner, json_object *rows, const struct error *err) {
    struct approvals *approvals = owner;
    if (err)
        timer_start(&approvals->storing, RETRY_AFTER, store_outcomes, approvals);
    else
        json_drop(&approvals->unstored);
    waiters_wake(&approvals->followers, NULL);
}

static void store_outcomes(void *owner) {
    struct approvals *approvals = owner;
    op_cancel(&approvals->storing);
    store_run(approvals->store, &approvals->storing, write_outcomes(approvals), on_outcomes_stored,
              approvals);
}

void approvals_finish(struct approvals *approvals, const char *id, json_object *result,
                      const struct error *err) {
    json_object *outcome = err ? errors_describe(err) : json_new_object();
    json_set_shared(outcome, "result", result);
    if (!approvals->unstored)
        approvals->unstored = json_new_object();
    json_set(approvals->unstored, id, outcome);
    store_outcomes(approvals);
}

struct approval approvals_read_loaded(const struct approvals *approvals, json_object *rows) {
    json_object *row = json_at(rows, 0);
    if (row)
        json_set_shared(row, "outcome", json_get(approvals->unstored, approval_of(row).id));
    return approval_of(row);
}

void approvals_end_grant(struct approvals *approvals, struct op **slot, const char *id,
                         op_done *done, void *owner) {
    struct transaction *transaction = NULL;
    transaction_add(
        &transaction,
        "UPDATE approvals SET grant_ends = 0 WHERE grant_ends > ?2 AND (key_digest, app_id) = ("
        "SELECT key_digest, app_id FROM approvals WHERE id = ?1 AND grant_ends > ?2)",
        VALUES(value_text(id), value_number(timestamp_now())));
    add_changed_row(&transaction, id);
    error_format(&transition_start(approvals, slot, transaction, done, owner)->refusal,
                 ERR_CHANGED_SINCE, "this approval has no grant in force");
}

void approvals_load(struct approvals *approvals, struct op **slot, const char *id,
                    bool with_request, store_done *done, void *owner) {
    store_ask(approvals->store, slot,
              with_request ? "SELECT " COLUMNS ", outcome, request FROM approvals WHERE id = ?"
                           : "SELECT " COLUMNS ", outcome FROM approvals WHERE id = ?",
              VALUES(value_text(id)), done, owner);
}

void approvals_list(struct approvals *approvals, struct op **slot, const struct key *viewer,
                    const char *state, store_done *done, void *owner) {
    auto_json *patterns = key_patterns(viewer);
    store_ask(approvals->store, slot,
              "SELECT * FROM (SELECT " COLUMNS
              ", (SELECT request FROM approvals WHERE id = one.id AND size <= ?3) AS request"
              "  FROM approvals AS one WHERE (state = ?1 OR (?1 = 'granted' AND grant_ends > ?4)) "
              "AND " STORE_REACHES("?2") "  ORDER BY time DESC LIMIT 200) ORDER BY time",
              VALUES(value_text(state), value_text(json_line(patterns)), value_number(LISTED_WHOLE),
                     value_number(timestamp_now())),
              done, owner);
}

void approvals_find_grant(struct approvals *approvals, struct op **slot, const struct key *key,
                          const char *app_id, store_done *done, void *owner) {
    store_ask(
        approvals->store, slot,
        "SELECT id, decided_by FROM approvals WHERE key_digest = ? AND app_id = ? AND grant_ends > "
        "? LIMIT 1",
        VALUES(value_text(key->digest.hex), value_text(app_id), value_number(timestamp_now())),
        done, owner);
}

// An earlier gateway left these. A stream's client is gone, and whether an approved call had begun
// cannot be known.
static void on_leftovers(void *owner, json_object *rows, const struct error *err) {
    static const struct error unknown = {
        ERR_UNAVAILABLE, "the gateway stopped after the call was approved. It is not run again, "
                         "and may have run: check before you repeat it"
    };
    struct approvals *approvals = owner;
    json_each (row, rows) {
        struct approval approval = approval_of(row);
        const char *id = approval.id;
        publish(approvals, &approval, "interrupted");
        if (approval.is_stream)
            approvals_settle(approvals, NULL, &(struct ruling){ id, APPROVAL_WITHDRAWN }, NULL,
                             NULL);
        else
            approvals_finish(approvals, id, NULL, &unknown);
    }
}

void approvals_open(struct approvals *approvals) {
    store_ask(approvals->store, &approvals->recovering,
              "SELECT " COLUMNS " FROM approvals WHERE (state = 'pending' AND is_stream) OR (state "
              "= 'approved' AND outcome IS NULL)",
              NULL, on_leftovers, approvals);
    tidy(approvals);
    sweep(approvals);
}

void approvals_close(struct approvals *approvals) {
    op_cancel(&approvals->sweeping);
    op_cancel(&approvals->tidying);
    op_cancel(&approvals->recovering);
    op_cancel(&approvals->storing);
    if (approvals->unstored)
        store_run(approvals->store, NULL, write_outcomes(approvals), NULL, NULL);
    json_drop(&approvals->unstored);
    list_each (struct transition, transition, &approvals->transitions)
        transition_free(transition);
}
