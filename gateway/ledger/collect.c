#include "gateway/ledger/collect.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/timer.h"
#include "common/spool.h"
#include "gateway/ledger/collect_change.h"

// The pause keeps a runner that always has news from filling the loop.
static const double NEWS_PAUSE = 0.05, RETRY_AFTER = 15;
enum { RUNNER_SECONDS = 60, MAX_LISTED = 1024 };

struct listed {
    char id[CHANGE_ID_LENGTH + 1];
    int64_t interim_us, stored_us; // the times of its interim manifest, and of the one stored; or 0
    int64_t fetched;               // see collect_change.h
};

struct collector {
    struct op op;
    const struct ledger *ledger;
    struct session *session;
    char *lineage; // which history forgets when the app goes
    struct op *news, *step, *next_round;
    int64_t news_count;
    struct listed *listed;
    size_t count, stored; // of those
    bool wants_next;
    struct list waiting, waiting_for_next;
};

static void collector_free(struct op *op) {
    struct collector *collector = CONTAINER_OF(op, struct collector, op);
    op_cancel(&collector->news);
    op_cancel(&collector->step);
    op_cancel(&collector->next_round);
    free(collector->listed);
    free(collector->lineage);
    free(collector);
}

static void begin_round(void *owner);

static void ask_for_round(struct collector *collector) {
    collector->wants_next = true;
    if (!collector->step)
        timer_start(&collector->next_round, 0, begin_round, collector);
}

static void on_dropped(void *owner, const struct link_reply *reply, const struct error *err) {
    struct collector *collector = owner;
    if (collector->wants_next)
        ask_for_round(collector);
}

static void end_round(struct collector *collector, const struct error *err) {
    auto_wire fields = { 0 };
    for (size_t i = 0; i < collector->stored; i++)
        if (!collector->listed[i].interim_us)
            wire_put_text(&fields, TAG_CHANGE, collector->listed[i].id);
    // A new link brings a round of its own.
    if (err && link_is_ready(collector->session->link))
        timer_start(&collector->next_round, RETRY_AFTER, begin_round, collector);
    if (fields.length)
        session_ask(collector->session, "", &collector->step, WIRE_CHANGES, &fields, RUNNER_SECONDS,
                    on_dropped, collector);
    else
        on_dropped(collector, NULL, NULL);
    waiters_wake(&collector->waiting, err);
}

static void collect_next(struct collector *collector);

static void on_collected(void *owner, const struct error *err) {
    struct collector *collector = owner;
    if (err) {
        end_round(collector, err);
        return;
    }
    struct listed *change = &collector->listed[collector->stored++];
    change->stored_us = change->interim_us;
    collect_next(collector);
}

static bool is_up_to_date(const struct listed *change) {
    return change->interim_us && change->interim_us == change->stored_us;
}

static void collect_next(struct collector *collector) {
    while (collector->stored < collector->count &&
           is_up_to_date(&collector->listed[collector->stored]))
        collector->stored++;
    if (collector->stored == collector->count || !collector->lineage) {
        end_round(collector,
                  collector->stored == collector->count
                      ? NULL
                      : &(struct error){ ERR_UNAVAILABLE, "the container is no longer an app" });
        return;
    }
    struct listed *change = &collector->listed[collector->stored];
    struct change_key key = change_key_of(collector->lineage, change->id);
    collect_change(collector->ledger, collector->session, &collector->step, &key,
                   change->interim_us ? &change->fetched : NULL, on_collected, collector);
}

// What is known of it from the last round goes on.
static bool read_listed(const struct collector *collector, struct wire_view item,
                        struct listed *change) {
    if (!spool_read_id(change->id, wire_get(item, TAG_CHANGE)))
        return false;
    for (size_t i = 0; i < collector->count && wire_has(item, TAG_CHANGED_US); i++)
        if (text_is(collector->listed[i].id, change->id))
            *change = collector->listed[i];
    change->interim_us = wire_number(item, TAG_CHANGED_US);
    return true;
}

static void on_listed(void *owner, const struct link_reply *reply, const struct error *err) {
    struct collector *collector = owner;
    struct listed *listed = NULL;
    size_t count = 0;
    wire_each (item, reply->fields, TAG_ITEM) {
        struct listed change = { "" };
        if (count == MAX_LISTED || !read_listed(collector, item, &change))
            continue;
        listed = must(reallocarray(listed, count + 1, sizeof change));
        listed[count++] = change;
    }
    free(collector->listed);
    collector->listed = listed;
    collector->count = count;
    if (err)
        end_round(collector, err);
    else
        collect_next(collector);
}

static void begin_round(void *owner) {
    struct collector *collector = owner;
    auto_wire fields = { 0 };
    collector->wants_next = collector->step;
    if (collector->step)
        return;
    collector->stored = 0;
    wire_put_text(&fields, TAG_NAME, store_id(collector->ledger->store));
    list_move_all(&collector->waiting_for_next, &collector->waiting);
    session_ask(collector->session, "", &collector->step, WIRE_CHANGES, &fields, RUNNER_SECONDS,
                on_listed, collector);
}

static void await_news(void *owner);

static void on_news(void *owner, const struct link_reply *reply, const struct error *err) {
    struct collector *collector = owner;
    if (err)
        return;
    collector->news_count = wire_number(reply->fields, TAG_NEXT);
    timer_start(&collector->news, NEWS_PAUSE, await_news, collector);
    ask_for_round(collector);
}

static void await_news(void *owner) {
    struct collector *collector = owner;
    auto_wire fields = { 0 };
    wire_put_number(&fields, TAG_NEXT, collector->news_count);
    link_request(collector->session->link, &collector->news, WIRE_AWAIT_CHANGES, &fields, 0,
                 on_news, collector);
}

void collect_note_link(const struct ledger *ledger, struct session *session) {
    if (!session->collector) {
        struct collector *made = xalloc(sizeof *made);
        *made = (struct collector){ .ledger = ledger, .session = session };
        op_begin(&made->op, &session->collector, collector_free);
    }
    struct collector *collector = OP_AS(struct collector, session->collector, collector_free);
    if (!collector->lineage)
        collector->lineage = xstrdup(history_lineage(ledger->history, session->app_id));
    collector->news_count = 0;
    await_news(collector);
}

void collect_spool(struct session *session, struct op **slot, op_done *done, void *owner) {
    struct collector *collector = OP_AS(struct collector, session->collector, collector_free);
    waiters_join(&collector->waiting_for_next, slot, done, owner);
    ask_for_round(collector);
}
