#include "gateway/dispatch/proxy.h"

#include <string.h>

#include "base/timer.h"
#include "gateway/api/errors.h"
#include "gateway/api/routes.h"
#include "gateway/api/stream.h"
#include "gateway/apps/peer_apps.h"

static const double WATCH_EVERY = 1, LONGEST_SILENCE = 3;

// A slot may have passed to a new task since we listed it, which only its node can know.
static char *name_for_peer(const struct call *call) {
    const char *typed = json_get_text_or(call->arguments, "app", "");
    bool means_slot = call->app->is_task && call->app->service && call->app->slot &&
                      !call->app->is_finished && !(*typed && text_starts(call->app_id, typed)) &&
                      !strstr(typed, call->app->name);
    return means_slot ? xformat("%s.%s", call->app->service, call->app->slot)
                      : xstrdup(call->app_id);
}

// The arguments as checked here.
static json_object *arguments_for_peer(const struct call *call) {
    json_object *arguments = json_new_object();
    json_copy_members(arguments, call->arguments);
    auto_free char *name = name_for_peer(call);
    json_set_text(arguments, "app", name);
    return arguments;
}

static void on_answer(void *owner, json_object *result, const struct error *err) {
    struct call *call = owner;
    json_copy_members(call->result, result);
    if (!call_failed(call, err))
        call_succeed(call);
}

static void relay(const struct call *call, struct op *from, struct op *to, bool is_text,
                  const char *data, size_t length) {
    websocket_send(to, is_text, data, length);
    websocket_pause(from, websocket_backlog(to) >= stream_io_window(call->stream));
}

static void on_client_message(struct call *call, bool is_text, const char *data, size_t length) {
    relay(call, call->stream->socket, call->step, is_text, data, length);
}

static void on_client_drained(struct call *call) {
    websocket_pause(call->step, false);
}

static void on_peer_opened(void *owner) {
    struct call *call = owner;
    auto_json *arguments = arguments_for_peer(call);
    websocket_send_json(call->step, arguments);
}

static void on_peer_message(void *owner, bool is_text, const char *data, size_t length) {
    struct call *call = owner;
    struct stream_io *io = call->stream;
    auto_json *message = NULL;
    struct error err;
    if (is_text)
        json_parse(data, length, JSON_MAX_VALUES, &message, &err);
    const char *type = json_get_text(message, "type");
    if (text_is(type, "error")) {
        errors_read(message, 101, &err);
        call_fail(call, &err);
    } else if (text_is(type, "exit")) {
        on_answer(call, message, NULL);
    } else {
        io->call = call;
        io->message = on_client_message;
        io->drained = on_client_drained;
        relay(call, call->step, io->socket, is_text, data, length);
    }
}

static void on_peer_drained(void *owner) {
    struct call *call = owner;
    websocket_pause(call->stream->socket, false);
}

static void on_peer_closed(void *owner, int status, const struct buf *body,
                           const struct error *cause) {
    struct call *call = owner;
    auto_json *refusal = NULL;
    struct error err;
    if (status && json_parse(body->data, body->length, JSON_MAX_VALUES, &refusal, &err) == 0)
        errors_read(refusal, status, &err);
    else
        error_format(&err, ERR_UNAVAILABLE, "the stream to node %s ended: %s", call->app->node,
                     cause->text);
    call_fail(call, &err);
}

static struct peer *peer_of(const struct call *call) {
    return peers_find(*(struct peers **)call->state, call->app->peer);
}

// A call may rightly take hours, so the peer's health is asked for beside it.
static void watch_peer(void *owner) {
    struct call *call = owner;
    struct peer *peer = peer_of(call);
    if (peer && peer->last_error && timer_now() - peer->failed_at >= LONGEST_SILENCE) {
        call_refuse(
            call, ERR_UNAVAILABLE,
            "node %s has stopped answering. The call was not repeated, and may have run there",
            peer_name(peer));
        return;
    }
    if (peer)
        peer_probe(peer);
    timer_start(&call->timer, WATCH_EVERY, watch_peer, call);
}

void proxy_call(struct call *call, struct peers *peers) {
    *(struct peers **)call_new_state(call, sizeof(struct peers *), NULL) = peers;
    timer_start(&call->timer, WATCH_EVERY, watch_peer, call);
    const struct peer *peer = peer_of(call);
    const char *secret = call->caller->secret;
    if (!peer || peer->last_error) {
        call_refuse(call, ERR_UNAVAILABLE,
                    "%s is on node %s, which cannot be reached: %s. Try again later",
                    call->app->name, call->app->node, peer ? peer->last_error : "it has left");
    } else if (call->stream) {
        auto_free char *authorization = xformat("Authorization: Bearer %s", secret);
        websocket_connect(&call->step, &peer->endpoint, call->tool->route,
                          WORDS(authorization, HEADER_FORWARDED ": 1"),
                          &(struct websocket_hooks){ on_peer_opened, on_peer_message,
                                                     on_peer_drained, on_peer_closed, call });
    } else {
        auto_json *arguments = arguments_for_peer(call);
        auto_free char *path = xformat(ROUTE_TOOLS "%s", call->tool->name);
        peer_ask(peer, &call->step,
                 &(struct peer_request){
                     secret, path, arguments, 0, on_answer, call, .caller = call->caller,
                     .wait = call->answer_by > 0 ? MAX(call->answer_by - timer_now(), 1) : 0 });
    }
}
