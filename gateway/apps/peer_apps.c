#include "gateway/apps/peer_apps.h"

#include "base/metrics.h"
#include "base/timer.h"
#include "docker/inspect.h"
#include "gateway/api/errors.h"
#include "gateway/api/routes.h"
#include "gateway/auth/caller.h"

#include <string.h>

static const double LISTING_SECONDS = 1.5, FRESH_FOR = 5;
enum { MAX_ANSWER = 16 << 20, MAX_VALUES = 200000, MAX_KEYS_REMEMBERED = 64 };

static struct metric requests = {
    .name = "sidebox_peer_requests_total",
    .help = "Requests to other gateways: forwarded calls, and listings of their apps.",
    .labels = { "kind" },
};

struct question {
    struct op op;
    struct peers *peers;
    char *address, *name;
    struct op *transfer;
    struct peer_request request;
};

static void question_free(struct op *op) {
    struct question *question = CONTAINER_OF(op, struct question, op);
    op_cancel(&question->transfer);
    free(question->address);
    free(question->name);
    free(question);
}

static void on_answer(void *owner, const struct transfer_reply *reply,
                      const struct error *failure) {
    struct question *question = owner;
    peers_note_reply(question->peers, question->address, reply, failure);
    auto_json *body = NULL;
    struct error err = { 0 };
    if (failure)
        error_format(&err, ERR_UNAVAILABLE, "node %s cannot be reached: %s. %s", question->name,
                     failure->text,
                     reply->sent ? "The call was not repeated, and may have run there"
                                 : "Try again later");
    else if (json_parse(reply->body->data, reply->body->length, MAX_VALUES, &body, &err) < 0 ||
             reply->status / 100 != 2 || !json_is_object(body))
        errors_read(body, reply->status, &err);
    op_end(&question->op);
    question->request.done(question->request.owner, err.kind ? NULL : body, err.kind ? &err : NULL);
    op_free(&question->op);
}

void peer_ask(const struct peer *peer, struct op **slot, const struct peer_request *request) {
    struct question *question = xalloc(sizeof *question);
    *question = (struct question){ .peers = peer->peers,
                                   .address = xstrdup(peer->address),
                                   .name = xstrdup(peer_name(peer)),
                                   .request = *request };
    op_begin(&question->op, slot, question_free);
    metric_add(&requests, request->arguments ? "call" : "listing", NULL, 1);
    auto_free char *authorization = xformat("Authorization: Bearer %s", request->secret);
    auto_free char *wait = xformat("Prefer: wait=%.0f", request->wait);
    auto_strings headers = { 0 };
    strings_add_all(&headers,
                    WORDS(authorization, HEADER_FORWARDED ": 1", "Content-Type: application/json"));
    if (request->caller && request->caller->is_polling)
        strings_add(&headers, HEADER_POLLING ": 1");
    if (request->caller && request->caller->answers_early)
        strings_add(&headers, "Prefer: respond-async");
    else if (request->wait > 0)
        strings_add(&headers, wait);
    const char *body = request->arguments ? json_line(request->arguments) : "";
    transfer_start(&question->transfer, &(struct transfer_request){
                                            .endpoint = &peer->endpoint,
                                            .method = request->method      ? request->method
                                                      : request->arguments ? "POST"
                                                                           : "GET",
                                            .path = request->path,
                                            .headers = (const char *const *)headers.items,
                                            .body = body,
                                            .body_length = strlen(body),
                                            .timeout = request->timeout,
                                            .connect_timeout = LISTING_SECONDS,
                                            .limit = MAX_ANSWER,
                                            .only_once = request->arguments,
                                            .done = on_answer,
                                            .owner = question,
                                        });
}

static json_object *apps_of(const struct peer *peer, const struct key *key) {
    return peer->is_self ? NULL : json_get(json_get(peer->listings, key->digest.hex), "apps");
}

// As it was last listed.
static bool has_apps(const struct peer *peer, const struct key *key) {
    return json_length(apps_of(peer, key)) &&
           !json_get(json_get(peer->listings, key->digest.hex), "error");
}

struct round {
    struct op op;
    struct peer_round asked;
    struct list turns;
    struct op *nobody;
};

struct turn {
    struct node node;
    struct round *round;
    char *name, *address;
    struct op *question;
};

static void turn_free(struct turn *turn) {
    list_remove(&turn->node);
    op_cancel(&turn->question);
    free(turn->name);
    free(turn->address);
    free(turn);
}

static void round_free(struct op *op) {
    struct round *round = CONTAINER_OF(op, struct round, op);
    op_cancel(&round->nobody);
    list_each (struct turn, turn, &round->turns)
        turn_free(turn);
    free(round);
}

static void end_round(void *owner) {
    struct round *round = owner;
    op_end(&round->op);
    round->asked.done(round->asked.request.owner, NULL);
    op_free(&round->op);
}

static void on_turn_answered(void *owner, json_object *result, const struct error *err) {
    struct turn *turn = owner;
    struct round *round = turn->round;
    op_hold(&round->op);
    round->asked.each(round->asked.request.owner, turn->name, turn->address, result, err);
    if (!op_release(&round->op))
        return;
    turn_free(turn);
    if (!round->turns.count)
        end_round(round);
}

void peers_ask(struct peers *peers, struct op **slot, const struct peer_round *asked) {
    struct round *round = xalloc(sizeof *round);
    struct peer_request request = asked->request;
    round->asked = *asked;
    op_begin(&round->op, slot, round_free);
    list_each (struct peer, peer, &peers->all) {
        if (peer->is_self || peer->last_error ||
            (asked->having_apps_of && !has_apps(peer, asked->having_apps_of)))
            continue;
        struct turn *turn = xalloc(sizeof *turn);
        *turn = (struct turn){ .round = round,
                               .name = xstrdup(peer_name(peer)),
                               .address = xstrdup(peer->address) };
        list_append(&round->turns, &turn->node);
        request.done = on_turn_answered;
        request.owner = turn;
        peer_ask(peer, &turn->question, &request);
    }
    if (!round->turns.count)
        timer_start(&round->nobody, 0, end_round, round);
}

static json_object *listing_for(struct peer *peer, const struct digest *key) {
    json_object *listing = json_get(peer->listings, key->hex);
    if (listing)
        return listing;
    if (json_object_object_length(peer->listings) >= MAX_KEYS_REMEMBERED)
        json_object_object_del(peer->listings, json_member_key(json_first_member(peer->listings)));
    return json_set_object(peer->listings, key->hex);
}

// After a failure the old apps are kept, so that calls to them are told what is wrong.
static void remember(struct peer *peer, const struct digest *key, json_object *result,
                     const struct error *err) {
    json_object *listing = listing_for(peer, key);
    json_set_number(listing, "at", timer_now());
    json_object_object_del(listing, "error");
    if (err && err->kind != ERR_UNAUTHORIZED) {
        json_set_text(listing, "error", peer->last_error ? NULL : err->text);
        return;
    }
    json_object *apps = json_set_array(listing, "apps");
    json_each (entry, json_get(result, "apps")) {
        if (!text_is_hex(entry_of(entry).id, ID_LENGTH) || !*entry_of(entry).name)
            continue;
        json_set_text(entry, "peer", peer->address);
        json_push(apps, json_object_get(entry));
    }
    if (json_get_text(result, "node"))
        xreplace(&peer->node_name, xstrndup(json_get_text(result, "node"), 200));
}

struct refresh {
    struct op op;
    struct peers *peers;
    struct digest key;
    struct op *round;
    op_done *done;
    void *owner;
};

static void refresh_free(struct op *op) {
    struct refresh *refresh = CONTAINER_OF(op, struct refresh, op);
    op_cancel(&refresh->round);
    free(refresh);
}

static void on_listing(void *owner, const char *name, const char *address, json_object *result,
                       const struct error *err) {
    struct refresh *refresh = owner;
    struct peer *peer = peers_find(refresh->peers, address);
    if (peer)
        remember(peer, &refresh->key, result, err);
}

static void on_refreshed(void *owner, const struct error *unused) {
    struct refresh *refresh = owner;
    op_end(&refresh->op);
    refresh->done(refresh->owner, NULL);
    op_free(&refresh->op);
}

void peers_refresh(struct peers *peers, struct op **slot, const struct key *key, const char *secret,
                   op_done *done, void *owner) {
    struct refresh *refresh = xalloc(sizeof *refresh);
    *refresh = (struct refresh){ .peers = peers, .key = key->digest, .done = done, .owner = owner };
    op_begin(&refresh->op, slot, refresh_free);
    peers_ask(peers, &refresh->round,
              &(struct peer_round){ { secret, ROUTE_APPS, NULL, LISTING_SECONDS, .owner = refresh },
                                    .each = on_listing,
                                    .done = on_refreshed });
}

bool peers_are_fresh(const struct peers *peers, const struct key *key) {
    list_each (struct peer, peer, &peers->all)
        if (!peer->is_self && !peer->last_error &&
            timer_now() - json_get_number(json_get(peer->listings, key->digest.hex), "at") >
                FRESH_FOR)
            return false;
    return true;
}

void peers_consider(const struct peers *peers, struct match *match) {
    // Reachable peers come first, because of two entries for one container the first is kept.
    for (int unreachable = 0; unreachable < 2; unreachable++) {
        list_each (struct peer, peer, &peers->all) {
            json_each (json, (peer->last_error != NULL) == unreachable ? apps_of(peer, match->key)
                                                                       : NULL) {
                struct app_entry entry = entry_of(json);
                entry.is_cut_off = unreachable;
                match_consider(match, &entry);
            }
        }
    }
}
