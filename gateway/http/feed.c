#include "gateway/http/feed.h"

#include <string.h>
#include <sys/param.h>

#include "base/timer.h"
#include "base/timestamp.h"
#include "gateway/activity/search.h"
#include "gateway/api/routes.h"

static const double TICK = 0.5;
enum {
    FEEDS_PER_KEY = 32,
    PAGE = 100,
    MAX_BACKLOG = 64 * 1024,
    TICKS_A_HEARTBEAT = 20,
    PEER_SECONDS = 5,
    NAME_DIGITS = 6
};

struct feed {
    struct exchange *exchange;
    struct claim claim;
    json_object *cursors; // by the name of a source
    int64_t earliest;     // the cursor of a source that has none
    struct list sources;
    struct op *tick, *news;
    unsigned ticks;
};

struct source {
    struct node node;
    struct feed *feed;
    struct digest name;
    char *address; // of the peer; NULL for this gateway
    struct op *reading;
};

static void source_free(struct source *source) {
    list_remove(&source->node);
    op_cancel(&source->reading);
    free(source->address);
    free(source);
}

static void feed_free(void *owner) {
    struct feed *feed = owner;
    list_each (struct source, source, &feed->sources)
        source_free(source);
    op_cancel(&feed->tick);
    op_cancel(&feed->news);
    claim_release(&feed->claim);
    json_object_put(feed->cursors);
    exchange_free(feed->exchange);
    free(feed);
}

// An event's ID is every cursor, as NAME-REVISION,… With no peers it is the revision alone.
static void write_id(const struct feed *feed, struct buf *out) {
    const char *separator = "id: ";
    json_each_member (member, feed->cursors) {
        const char *name = json_member_key(member);
        buf_format(out, "%s%s%s%s", separator, name, *name ? "-" : "",
                   json_line(json_member_value(member)));
        separator = ",";
    }
    buf_add_char(out, '\n');
}

static int read_id(struct feed *feed, json_object *cursors, const char *id, struct error *err) {
    auto_strings items = { 0 };
    strings_split(&items, id ? id : "");
    for (size_t i = 0; i < items.count; i++) {
        char *dash = strchr(items.items[i], '-'), *digits = dash ? dash + 1 : items.items[i];
        if (!text_is_made_of(digits, TEXT_DIGITS) || strlen(digits) > 16)
            return error_set(err, ERR_INVALID,
                             "Last-Event-ID must be the id of an event of this stream; leave it "
                             "out to begin from now");
        int64_t cursor = MAX(strtoll(digits, NULL, 10), 1);
        if (dash)
            *dash = '\0';
        json_set_int(cursors, dash ? items.items[i] : "", cursor);
        feed->earliest = MIN(feed->earliest, cursor);
    }
    return 0;
}

static void read_on(struct source *source);

static void on_page(void *owner, json_object *page, const struct error *err) {
    struct source *source = owner;
    struct feed *feed = source->feed;
    auto_buf events = { 0 };
    json_each (item, json_get(page, "activity")) {
        json_set_int(feed->cursors, source->name.hex, json_get_int(item, "revision"));
        write_id(feed, &events);
        buf_format(&events, "data: %s\n\n", json_line(item));
    }
    if (json_get_int(page, "after") > 0)
        json_set_int(feed->cursors, source->name.hex, json_get_int(page, "after"));
    if (events.length)
        http_stream_write(feed->exchange->request, events.data);
    if (json_length(json_get(page, "activity")) == PAGE)
        read_on(source);
}

static void on_news(void *owner, const struct error *unused) {
    read_on(owner);
}

static void on_rows(void *owner, json_object *rows, const struct error *err) {
    struct source *source = owner;
    const struct services *services = source->feed->exchange->services;
    auto_json *page = activity_page(rows, local_apps_node(services->local_apps));
    waiters_join(&services->activity->followers, &source->feed->news, on_news, source);
    on_page(source, page, err);
}

static void read_on(struct source *source) {
    const struct exchange *exchange = source->feed->exchange;
    json_object *arguments = exchange->arguments;
    int64_t after = json_get_int(source->feed->cursors, source->name.hex);
    if (source->reading || http_stream_backlog(exchange->request) > MAX_BACKLOG)
        return;
    if (!source->address) {
        activity_search(exchange->services->activity, &source->reading,
                        &(struct activity_search){
                            exchange->caller.key, PAGE, NULL, json_get_text(arguments, "key"),
                            json_get_text(arguments, "app"), json_get_text(arguments, "outcome"),
                            .after = after },
                        on_rows, source);
        return;
    }
    const struct peer *peer = peers_find(exchange->services->peers, source->address);
    json_set_int(arguments, "after", after);
    json_set_int(arguments, "limit", PAGE);
    auto_free char *target = exchange_target(ROUTE_ACTIVITY, arguments);
    if (peer && peer->has_answered && !peer->last_error)
        peer_ask(peer, &source->reading,
                 &(struct peer_request){ exchange->caller.secret, target, NULL, PEER_SECONDS,
                                         on_page, source });
}

static void add_source(struct feed *feed, const char *identity, const char *address) {
    struct digest name = crypto_sha256(identity, strlen(identity));
    name.hex[feed->exchange->caller.sees_peers ? NAME_DIGITS : 0] = '\0';
    if (json_get(feed->cursors, name.hex))
        return;
    struct source *source = xalloc(sizeof *source);
    json_object *resumed = json_get(feed->exchange->notes, name.hex);
    *source = (struct source){ .feed = feed, .name = name, .address = xstrdup(address) };
    list_append(&feed->sources, &source->node);
    json_set_int(feed->cursors, name.hex,
                 resumed ? json_object_get_int64(resumed) : feed->earliest);
}

static void follow_peers(struct feed *feed) {
    struct peers *peers = feed->exchange->services->peers;
    list_each (struct peer, peer, &peers->all)
        if (!peer->is_self && feed->exchange->caller.sees_peers)
            add_source(feed, peer->address, peer->address);
    list_each (struct source, source, &feed->sources) {
        const struct peer *peer = peers_find(peers, source->address);
        if (!source->address || (peer && !peer->is_self))
            continue;
        json_object_object_del(feed->cursors, source->name.hex);
        source_free(source);
    }
}

static void tick(void *owner) {
    struct feed *feed = owner;
    struct error err;
    if (exchange_check_key(feed->exchange, &err) < 0) {
        http_stream_end(feed->exchange->request);
        feed_free(feed);
        return;
    }
    follow_peers(feed);
    // An ID with no event tells a client where it is, and keeps proxies from cutting the stream.
    if (feed->ticks++ % TICKS_A_HEARTBEAT == 0 && !http_stream_backlog(feed->exchange->request)) {
        auto_buf heartbeat = { 0 };
        write_id(feed, &heartbeat);
        buf_add_char(&heartbeat, '\n');
        http_stream_write(feed->exchange->request, heartbeat.data);
    }
    list_each (struct source, source, &feed->sources)
        read_on(source);
    timer_start(&feed->tick, TICK, tick, feed);
}

bool feed_is_asked_for(const struct exchange *exchange) {
    const char *accepted = http_header(exchange->request, "Accept");
    return accepted && strcasestr(accepted, "text/event-stream");
}

static int check_room(struct feed *feed, struct error *err) {
    struct budget *feeds = &feed->exchange->server->feeds;
    feeds->share = FEEDS_PER_KEY;
    if (budget_claim(feeds, feed->exchange->caller.key->digest.hex, &feed->claim, 1))
        return 0;
    return error_set(err, ERR_TOO_MANY,
                     "this key has its share of feeds, at most %d; close some consoles",
                     FEEDS_PER_KEY);
}

void feed_start(struct exchange *exchange) {
    struct feed *feed = xalloc(sizeof *feed);
    struct error err;
    *feed = (struct feed){ exchange, .earliest = timestamp_now() / 1000 };
    if (read_id(feed, exchange->notes, http_header(exchange->request, "Last-Event-ID"), &err) < 0 ||
        check_room(feed, &err) < 0) {
        free(feed);
        exchange_end(exchange, &err);
        return;
    }
    feed->cursors = json_new_object();
    op_cancel(&exchange->turn);
    claim_release(&exchange->claim);
    add_source(feed, local_apps_node(exchange->services->local_apps), NULL);
    http_stream_open(exchange->request, "text/event-stream");
    http_on_hang_up(exchange->request, feed_free, feed);
    tick(feed);
}
