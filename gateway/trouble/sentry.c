#include "gateway/trouble/sentry.h"

#include "base/clone_name.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "base/turns.h"

#include "gateway/procedures/procedures.h"
#include "gateway/trouble/bulletin.h"
#include "gateway/trouble/check.h"

static const double TICK = 1;
// In seconds.
enum {
    CHECK_EVERY = 10,
    CHECK_AGAIN = 3,     // after a failure
    START_UP = 60,       // in which a check that has not yet passed may fail
    AFTER_PROCEDURE = 3, // in which the events of its own doing may still arrive
    LEAST_CALM = 10,     // for which an app must be well to have recovered
    LONGEST_LOOP = 60,   // a run that lasted longer is no part of a crash loop
    FORGET_AFTER = 600,  // an app that has no container
    OLDEST_NEWS = 3600,  // of a failure; also how long a relapse counts, and the longest calm
};
enum { FAILED_CHECKS = 2 };

static struct turns checks = { .width = 8 };

// One app. Its times are on the loop's clock.
struct ward {
    struct sentry *sentry;
    char *lineage, *name;
    struct app_entry *app; // its newest container, if it has one
    double seen_at, locked_at;

    struct failure failure; // that is still to be told, if its time is not 0
    int64_t since;          // when its trouble was told, since 1970; or 0
    double unwell_at, calm, recovered_at;
    int relapses;
    struct op *telling;

    // Of the container's present run.
    struct {
        int64_t started;
        double due;
        bool is_absent, has_passed;
        int failures;
        char *why;
    } check;
    struct op *turn, *checking;
};

#define each_ward(ward, sentry)                                 \
    for (struct lh_entry *entry = (sentry)->wards->head, *next; \
         entry && (next = entry->next, (ward) = lh_entry_v(entry)); entry = next)

static void ward_free(struct lh_entry *entry) {
    struct ward *ward = lh_entry_v(entry);
    op_cancel(&ward->telling);
    op_cancel(&ward->turn);
    op_cancel(&ward->checking);
    entry_free(ward->app);
    free(ward->check.why);
    free(ward->lineage);
    free(ward->name);
    free(ward);
}

static struct ward *ward_of(struct sentry *sentry, const char *lineage) {
    void *found;
    if (lh_table_lookup_ex(sentry->wards, lineage, &found))
        return found;
    struct ward *ward = xalloc(sizeof *ward);
    *ward = (struct ward){ sentry, xstrdup(lineage), .seen_at = timer_now(),
                           .unwell_at = timer_now(), .calm = LEAST_CALM };
    if (lh_table_insert(sentry->wards, ward->lineage, ward) < 0)
        must(NULL);
    return ward;
}

static void set_trouble(struct ward *ward, int64_t since) {
    ward->since = since;
    store_ask(ward->sentry->store, NULL,
              since ? "INSERT OR REPLACE INTO troubles VALUES (?, ?)"
                    : "DELETE FROM troubles WHERE lineage = ?",
              VALUES(value_text(ward->lineage), value_number(since)), NULL, NULL);
}

// A health or a check can be out of date, which the diagnosis then shows. An exit has happened.
static void on_bulletin(void *owner, json_object *notice) {
    struct ward *ward = owner;
    bool has_failed = ward->failure.time;
    ward->failure.time = 0;
    if (!has_failed && text_is(json_get_text(notice, "verdict"), "ok")) {
        ward->locked_at = timer_now() + CHECK_EVERY;
        return;
    }
    bool is_relapse = ward->recovered_at > 0 && timer_now() - ward->recovered_at < OLDEST_NEWS;
    ward->relapses = is_relapse ? MIN(ward->relapses + 1, 10) : 0;
    outbox_add(ward->sentry->outbox, ward->lineage, 0, notice);
    set_trouble(ward, timestamp_now());
}

static void tell_trouble(struct ward *ward) {
    auto_buf what = { 0 };
    if (ward->failure.time && ward->failure.exit.oom_killed) {
        buf_add_text(&what, "it ran out of memory");
    } else if (ward->failure.time) {
        buf_format(&what, "it exited with code %d", ward->failure.exit.code);
    } else if (ward->check.failures >= FAILED_CHECKS) {
        buf_add_text(&what, "its check gives ");
        format_add_quote(&what, ward->check.why);
    } else {
        buf_add_text(&what, "it is unhealthy");
    }
    bulletin_start(
        &ward->sentry->outer, &ward->telling,
        &(struct bulletin_request){ ward->name, what.data, ward->app, on_bulletin, ward });
}

static void tell_recovery(struct ward *ward) {
    auto_buf text = { 0 };
    auto_json *notice = bulletin_begin(&ward->sentry->outer, "recovery", ward->name, &text);
    buf_format(&text, " has recovered from its trouble of %.19sZ.",
               timestamp_format(ward->since, false).text);
    json_set_text(notice, "text", text.data);
    json_set_text(notice, "since", timestamp_format(ward->since, true).text);
    outbox_add(ward->sentry->outbox, ward->lineage, 0, notice);
    set_trouble(ward, 0);
    ward->recovered_at = timer_now();
    ward->calm = LEAST_CALM;
}

static double seconds_since(const struct sentry *sentry, int64_t time) {
    return (double)(docker_time(sentry->outer.services.site->docker) - time) / NANOSECONDS;
}

// If it cannot be asked, that says nothing of the app.
static void on_checked(void *owner, json_object *result, const struct error *unused) {
    struct ward *ward = owner;
    bool has_passed = json_get_bool(result, "passed");
    op_cancel(&ward->turn);
    ward->check.is_absent = result && !json_get_bool(result, "has_check");
    ward->check.has_passed |= has_passed;
    ward->check.due = timer_now() + (has_passed || !result ? CHECK_EVERY : CHECK_AGAIN);
    xreplace(&ward->check.why, xstrdup(json_get_text_or(result, "why", "")));
    if (has_passed || !result)
        ward->check.failures = 0;
    else if (!ward->check.is_absent &&
             (ward->check.has_passed ||
              seconds_since(ward->sentry, ward->check.started) > START_UP))
        ward->check.failures++;
    if (result && !has_passed && !ward->check.is_absent)
        ward->unwell_at = timer_now();
}

static void ask_check(void *owner) {
    struct ward *ward = owner;
    auto_json *arguments = json_new_object();
    if (ward->app)
        inner_start(
            &ward->sentry->outer, &ward->checking,
            &(struct inner_request){ &tool_ask_check, ward->app, arguments, on_checked, ward });
    else
        op_cancel(&ward->turn);
}

static void keep_checking(struct ward *ward, const struct runs *runs, bool may_ask) {
    if (runs->started != ward->check.started || !may_ask) {
        op_cancel(&ward->turn);
        op_cancel(&ward->checking);
        ward->check.failures = 0;
    }
    if (runs->started != ward->check.started) {
        free(ward->check.why);
        ward->check = (typeof(ward->check)){ runs->started };
    }
    if (may_ask && !ward->check.is_absent && !ward->turn && timer_now() >= ward->check.due)
        turns_wait(&checks, "", &ward->turn, ask_check, ward);
}

// A procedure judges its app itself. What counts afterwards is only how it has left that.
static bool is_left_alone(struct ward *ward, const struct runs *runs) {
    if (procedures_want(ward->sentry->outer.services.procedures, ward->lineage)) {
        ward->locked_at = timer_now();
        return true;
    }
    bool was_locked = timer_now() < ward->locked_at + AFTER_PROCEDURE;
    if (was_locked &&
        ward->failure.time != (runs->is_running || runs->is_stopped ? 0 : runs->failure.time))
        ward->failure.time = 0;
    return was_locked;
}

static void look_at(struct ward *ward) {
    static const struct runs gone = { 0 };
    const struct runs *known = ward->app ? history_runs(ward->sentry->outer.services.history,
                                                        ward->app->id)
                                         : NULL,
                      *runs = known ? known : &gone;
    bool is_busy = is_left_alone(ward, runs), is_up = runs->is_running && !runs->is_stopped,
         has_finished = !runs->is_running && !runs->is_stopped && runs->ended && !runs->exit.code;
    keep_checking(ward, runs, is_up && !is_busy);
    bool is_unwell =
        ward->failure.time ||
        (is_up && (text_is(runs->health, "unhealthy") || ward->check.failures >= FAILED_CHECKS));
    if (is_unwell || !(is_up || has_finished))
        ward->unwell_at = timer_now();
    if (is_busy || ward->telling)
        return;
    if (is_unwell && !ward->since)
        tell_trouble(ward);
    else if (is_unwell)
        ward->failure.time = 0;
    else if (ward->since &&
             timer_now() - ward->unwell_at > MIN(ward->calm * (1 << ward->relapses), OLDEST_NEWS))
        tell_recovery(ward);
}

static void tick(void *owner) {
    struct sentry *sentry = owner;
    const struct services *services = &sentry->outer.services;
    struct ward *ward;
    timer_start(&sentry->ticking, TICK, tick, sentry);
    if (!local_apps_is_current(services->local_apps))
        return;
    each_ward(ward, sentry) entry_free(TAKE(ward->app));
    json_each_member (member, services->local_apps->entries) {
        struct app_entry app = entry_of(json_member_value(member));
        if (clone_id_of(app.name) || history_is_replaced(services->history, app.id))
            continue;
        ward = ward_of(sentry, app.lineage);
        entry_free(ward->app);
        ward->app = entry_copy(&app);
        ward->seen_at = timer_now();
        xreplace(&ward->name, xstrdup(app.name));
    }
    each_ward(ward, sentry) {
        look_at(ward);
        if (timer_now() - ward->seen_at < FORGET_AFTER)
            continue;
        set_trouble(ward, 0);
        lh_table_delete_entry(sentry->wards, entry);
    }
}

// An app in a crash loop has recovered only once it has clearly outlasted its runs.
void sentry_note_failure(struct sentry *sentry, const char *lineage, const char *name,
                         const struct failure *failure) {
    if (!sentry->ticking || clone_id_of(name) || seconds_since(sentry, failure->time) > OLDEST_NEWS)
        return;
    struct ward *ward = ward_of(sentry, lineage);
    ward->failure = *failure;
    ward->calm = failure->ran_seconds < LONGEST_LOOP ? LEAST_CALM + 2 * failure->ran_seconds
                                                     : LONGEST_LOOP / 2.0;
    if (!ward->name)
        ward->name = xstrdup(name);
}

int sentry_load(struct sentry *sentry, struct error *err) {
    struct transaction *transaction = NULL;
    transaction_add(&transaction, "SELECT * FROM troubles", NULL);
    auto_json *rows = store_read_first(sentry->store, transaction, err);
    sentry->wards = must(lh_kchar_table_new(64, ward_free));
    json_each (row, rows)
        ward_of(sentry, json_get_text(row, "lineage"))->since = json_get_int(row, "since");
    return rows ? 0 : -1;
}

void sentry_open(struct sentry *sentry, const struct services *services) {
    auto_keys keys = { 0 };
    sentry->caller.key = key_keep(keys_add(&keys, "(notices)"));
    sentry->outer = (struct call){ .caller = &sentry->caller, .services = *services };
    sentry->rollbacks = (struct rollbacks){ &sentry->outer, sentry->outbox };
    rollbacks_open(&sentry->rollbacks);
    if (outbox_wants(sentry->outbox, TOPIC_TROUBLE))
        timer_start(&sentry->ticking, TICK, tick, sentry);
}

void sentry_close(struct sentry *sentry) {
    op_cancel(&sentry->ticking);
    audit_unsubscribe(&sentry->rollbacks.subscriber);
    if (sentry->wards)
        lh_table_free(TAKE(sentry->wards));
    caller_free(&sentry->caller);
}
