#include "gateway/http/exchange.h"

#include "gateway/api/errors.h"
#include "gateway/call/coerce.h"

enum { MAX_BODY = 1 << 20, AT_ONCE = 4, PEER_SECONDS = 5 };

void exchange_free(void *owner) {
    struct exchange *exchange = owner;
    op_cancel(&exchange->step);
    op_cancel(&exchange->turn);
    claim_release(&exchange->claim);
    caller_free(&exchange->caller);
    json_object_put(exchange->arguments);
    json_object_put(exchange->result);
    json_object_put(exchange->notes);
    free(exchange->id);
    free(exchange);
}

void exchange_end(void *owner, const struct error *err) {
    struct exchange *exchange = owner;
    http_add_header(exchange->request, "Cache-Control", "no-store");
    if (err)
        errors_respond(exchange->request, err);
    else
        http_respond_json(exchange->request, 200, exchange->result);
    exchange_free(exchange);
}

bool exchange_failed(struct exchange *exchange, const struct error *err) {
    if (err)
        exchange_end(exchange, err);
    return err != NULL;
}

static bool has_body(const struct route *route) {
    return text_is(route->method, "POST");
}

int exchange_check_key(struct exchange *exchange, struct error *err) {
    struct key *key = dispatcher_check_key(exchange->server->dispatcher, exchange->caller.key,
                                           exchange->route->scope, err);
    if (!key)
        return -1;
    key_keep(key);
    key_drop(exchange->caller.key);
    exchange->caller.key = key;
    return 0;
}

static void refuse(struct exchange *exchange, const struct error *err) {
    server_audit_refusal(exchange->server, &exchange->caller, exchange->route->name, err);
    exchange_end(exchange, err);
}

static void on_turn(void *owner) {
    struct exchange *exchange = owner;
    struct error err;
    if (exchange_check_key(exchange, &err) < 0)
        refuse(exchange, &err);
    else
        exchange->route->answer(exchange);
}

static int admit(struct exchange *exchange, const struct buf *body, struct error *err) {
    static const struct argument *const none[] = { NULL };
    const struct argument *const *declared =
        exchange->route->arguments ? exchange->route->arguments : none;
    auto_json *given = has_body(exchange->route) ? NULL : http_query(exchange->request);
    auto_buf unknown = { 0 };
    if (!given && body->length &&
        json_parse(body->data, body->length, JSON_MAX_VALUES, &given, err) < 0)
        return error_wrap(err, "the request's body");
    auto_json *coerced = coerce_arguments(declared, given);
    exchange->arguments = dispatcher_admit(
        exchange->server->dispatcher,
        &(struct admission){ exchange->caller.key, exchange->route->scope, &exchange->claim,
                             declared, coerced, !text_is(exchange->route->method, "GET") },
        &unknown, err);
    json_set_text(exchange->result, "warning", unknown.data);
    return exchange->arguments ? 0 : -1;
}

static void on_body(void *owner, const struct buf *body, const struct error *unread) {
    struct exchange *exchange = owner;
    struct error err;
    if (unread || admit(exchange, body, &err) < 0) {
        refuse(exchange, unread ? unread : &err);
        return;
    }
    // Peers have a line of their own, or two gateways could wait for each other.
    auto_free char *line = xformat("%s%s", exchange->caller.key->digest.hex,
                                   exchange->caller.is_proxied ? " from a peer" : "");
    exchange->server->exchanges.width = AT_ONCE;
    turns_wait(&exchange->server->exchanges, line, &exchange->turn, on_turn, exchange);
}

void exchange_start(const struct incoming *incoming, const struct route *route, char *id) {
    struct exchange *exchange = xalloc(sizeof *exchange);
    *exchange = (struct exchange){ incoming->server,
                                   &incoming->server->dispatcher->services,
                                   route,
                                   incoming->request,
                                   .result = json_new_object(),
                                   .notes = json_new_object() };
    exchange->id = id;
    caller_copy(&exchange->caller, incoming->caller);
    http_read_body(incoming->request, MAX_BODY, on_body, exchange_free, exchange);
}

void exchange_audit(const struct exchange *exchange, const char *what, const char *app,
                    json_object *details) {
    struct error logged_already;
    audit_publish(
        exchange->server->dispatcher->services.audit,
        &(struct audit_record){ &exchange->caller, NULL, app, what, details, "ok", .seconds = -1 },
        &logged_already);
}

char *exchange_target(const char *path, json_object *arguments) {
    struct buf target = { 0 };
    const char *separator = "?";
    buf_add_text(&target, path);
    json_each_member (member, arguments) {
        auto_free char *value = text_url_escape(json_object_get_string(json_member_value(member)));
        buf_format(&target, "%s%s=%s", separator, json_member_key(member), value);
        separator = "&";
    }
    return buf_take(&target);
}

static void broadcast(struct exchange *exchange, const struct error *absent,
                      void (*done)(void *owner, json_object *result, const struct error *err)) {
    json_object *body = has_body(exchange->route) ? exchange->arguments : NULL;
    auto_free char *target =
        exchange_target(http_path(exchange->request), body ? NULL : exchange->arguments);
    struct peer_request request = {
        NULL, target, body, PEER_SECONDS, done, exchange, exchange->route->method
    };
    if (absent)
        broadcast_find(exchange->services->peers, &exchange->step, &exchange->caller, request,
                       absent);
    else
        broadcast_gather(exchange->services->peers, &exchange->step, &exchange->caller, request);
}

static void on_gathered(void *owner, json_object *gathered, const struct error *unused) {
    struct exchange *exchange = owner;
    json_object *unreachable = json_get(gathered, "unreachable");
    json_set_shared(exchange->result, "unreachable", json_length(unreachable) ? unreachable : NULL);
    exchange->then(exchange, json_get(gathered, "answers"));
}

void exchange_gather(struct exchange *exchange,
                     void (*then)(struct exchange *exchange, json_object *answers)) {
    exchange->then = then;
    broadcast(exchange, NULL, on_gathered);
}

static void on_found(void *owner, json_object *result, const struct error *err) {
    json_copy_members(((struct exchange *)owner)->result, result);
    exchange_end(owner, err);
}

void exchange_pass_on(struct exchange *exchange, const struct error *absent) {
    broadcast(exchange, absent, on_found);
}

json_object *exchange_merge(struct exchange *exchange, json_object *answers, const char *list) {
    json_object *all = json_get(exchange->result, list);
    auto_json *seen = json_new_object();
    json_each (item, all)
        json_set_bool(seen, json_get_text_or(item, "id", ""), true);
    json_each (answer, answers) {
        json_each (item, json_get(answer, list)) {
            const char *id = json_get_text(item, "id");
            if (id && !json_get(seen, id)) {
                json_set_bool(seen, id, true);
                json_push(all, json_object_get(item));
            }
        }
    }
    return all;
}
