// `sidebox mcp`: relays JSON-RPC lines on stdio to a gateway, each as a POST of its own.
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/crypto.h"
#include "base/timer.h"
#include "cli/client/client.h"
#include "cli/interrupt.h"
#include "cli/run.h"
#include "gateway/api/advice.h"
#include "gateway/api/jsonrpc.h"
#include "gateway/api/routes.h"

// After the end of stdin, answers get a moment, for `echo ... | sidebox mcp`.
enum { MAX_ANSWER = 32 << 20, MAX_RELAYS = 1024, PARTING_SECONDS = 1 };

struct bridge {
    struct client client;
    ev_io input;
    struct buf line;
    bool skips_line, is_over;
    struct list relays;
    struct op *parting;
    char *version, *session; // the headers that a handshake agreed on
};

struct relay {
    struct node node;
    struct bridge *bridge;
    json_object *id; // NULL for a notification, and once it is answered
    bool is_handshake;
    struct op *transfer;
};

static void relay_free(struct relay *relay) {
    list_remove(&relay->node);
    op_cancel(&relay->transfer);
    json_object_put(relay->id);
    free(relay);
}

static void print(struct bridge *bridge, json_object *message) {
    auto_free char *line = xformat("%s\n", json_line(message));
    bridge->is_over |= interrupt_write(STDOUT_FILENO, line, strlen(line)) < 0;
}

static void print_error(struct bridge *bridge, json_object *id, const char *text) {
    auto_json *answer = jsonrpc_error(id, JSONRPC_INTERNAL_ERROR, text);
    print(bridge, answer);
}

static bool is_plain(const char *text) {
    return text_is_made_of(text, TEXT_ALNUM "._-/");
}

static void note_handshake(struct bridge *bridge, json_object *answer,
                           const struct transfer_reply *reply) {
    const char *version = json_get_text(json_get(answer, "result"), "protocolVersion");
    const char *session = transfer_header(reply, "Mcp-Session-Id");
    xreplace(&bridge->version,
             is_plain(version) ? xformat("MCP-Protocol-Version: %s", version) : NULL);
    xreplace(&bridge->session, is_plain(session) ? xformat("Mcp-Session-Id: %s", session) : NULL);
}

static void pass_on(struct relay *relay, const char *data, size_t length,
                    const struct transfer_reply *reply) {
    auto_json *message = NULL;
    struct error ignored;
    if (json_parse(data, length, MAX_ANSWER, &message, &ignored) < 0 ||
        !json_get(message, "jsonrpc"))
        return;
    if (relay->is_handshake)
        note_handshake(relay->bridge, message, reply);
    if (!json_get(message, "method") && !json_get(message, "id"))
        json_set_shared(message, "id", relay->id);
    if (!json_get(message, "method"))
        json_drop(&relay->id);
    print(relay->bridge, message);
}

static bool is_event_stream(const struct transfer_reply *reply) {
    return text_starts(transfer_header(reply, "Content-Type"), "text/event-stream");
}

// A gateway writes each message as one data line.
static void on_progress(void *owner, const struct transfer_reply *reply) {
    struct buf *body = reply->body;
    for (const char *end; is_event_stream(reply) && (end = strchr(buf_text(body), '\n'));) {
        size_t length = (size_t)(end - body->data), prefix = strlen("data:");
        if (text_starts(body->data, "data:"))
            pass_on(owner, body->data + prefix, length - prefix, reply);
        buf_consume(body, length + 1);
    }
}

static void on_done(void *owner, const struct transfer_reply *reply, const struct error *failure) {
    struct relay *relay = owner;
    if (!failure && !is_event_stream(reply))
        pass_on(relay, reply->body->data, reply->body->length, reply);
    struct error err = {
        ERR_UNAVAILABLE,
        "the connection to the gateway was lost. The call was not repeated, and may have run"
    };
    if (failure ? !reply->sent : !is_event_stream(reply))
        client_explain(&relay->bridge->client, reply->status, reply->body, failure, &err);
    auto_free char *message = advice_message(&err, AUDIENCE_PERSON);
    if (relay->id)
        print_error(relay->bridge, relay->id, message);
    relay_free(relay);
}

static void add_header(struct strings *headers, const char *name, const char *value) {
    if (!value)
        return;
    auto_buf header = { 0 };
    buf_format(&header, "%s: %s", name, is_plain(value) ? value : "=?base64?");
    if (!is_plain(value)) {
        crypto_add_base64(&header, value, strlen(value));
        buf_add_text(&header, "?=");
    }
    strings_add(headers, header.data);
}

static void add_headers(struct strings *headers, const struct bridge *bridge,
                        json_object *message) {
    json_object *params = json_get(message, "params");
    const char *version = json_get_text(json_get(params, "_meta"), MCP_META_VERSION);
    strings_add(headers, bridge->client.authorization);
    strings_add(headers, "Content-Type: application/json");
    strings_add(headers, "Accept: application/json, text/event-stream");
    if (version) {
        add_header(headers, "MCP-Protocol-Version", version);
        add_header(headers, "Mcp-Method", json_get_text(message, "method"));
        add_header(headers, "Mcp-Name", json_get_text(params, "name"));
        return;
    }
    if (bridge->version)
        strings_add(headers, bridge->version);
    if (bridge->session)
        strings_add(headers, bridge->session);
}

// In either era the gateway takes a closed connection for a cancellation.
static void cancel(struct bridge *bridge, json_object *id) {
    list_each (struct relay, relay, &bridge->relays)
        if (relay->id && json_object_equal(relay->id, id))
            relay_free(relay);
}

static void take_line(struct bridge *bridge, const char *line, size_t length) {
    auto_json *message = NULL;
    struct error ignored; // the gateway says what is wrong with it
    json_parse(line, length, MAX_ANSWER, &message, &ignored);
    const char *method = json_get_text(message, "method");
    if (text_is(method, "notifications/cancelled")) {
        cancel(bridge, json_get(json_get(message, "params"), "requestId"));
        return;
    }
    json_object *id = method ? json_get(message, "id") : NULL;
    if (bridge->relays.count >= MAX_RELAYS) {
        if (id)
            print_error(bridge, id, "too many requests are open; wait for some to end");
        return;
    }
    struct relay *relay = xalloc(sizeof *relay);
    *relay = (struct relay){ .bridge = bridge,
                             .id = json_object_get(id),
                             .is_handshake = text_is(method, "initialize") };
    list_append(&bridge->relays, &relay->node);
    auto_strings headers = { 0 };
    add_headers(&headers, bridge, message);
    transfer_start(&relay->transfer, &(struct transfer_request){
                                         .endpoint = &bridge->client.endpoint,
                                         .method = "POST",
                                         .path = ROUTE_MCP,
                                         .headers = (const char *const *)headers.items,
                                         .body = line,
                                         .body_length = length,
                                         .limit = MAX_ANSWER,
                                         .only_once = true,
                                         .progress = on_progress,
                                         .done = on_done,
                                         .owner = relay,
                                     });
}

static void end_line(struct bridge *bridge) {
    struct buf *line = &bridge->line;
    if (!bridge->skips_line && strspn(buf_text(line), " \t\r") < line->length)
        take_line(bridge, line->data, line->length);
    bridge->skips_line = false;
    buf_free(line);
}

static void take_input(struct bridge *bridge, const char *data, size_t length) {
    while (length) {
        const char *end = memchr(data, '\n', length);
        size_t part = end ? (size_t)(end - data) : length;
        if (!bridge->skips_line && bridge->line.length + part > MAX_ANSWER) {
            bridge->skips_line = true;
            auto_free char *refusal = xformat(
                "the message is over %d MiB, and a gateway takes at most %d; send less at a time",
                MAX_ANSWER >> 20, API_MAX_BODY >> 20);
            print_error(bridge, NULL, refusal);
        }
        buf_add(&bridge->line, data, bridge->skips_line ? 0 : part);
        if (!end)
            return;
        end_line(bridge);
        data += part + 1;
        length -= part + 1;
    }
}

// A client that has closed our stdin may fail on anything more that it is sent.
static void on_parted(void *owner) {
    struct bridge *bridge = owner;
    list_each (struct relay, relay, &bridge->relays)
        if (relay->id)
            fprintf(
                stderr,
                "sidebox: stdin was closed, which cancels call %s; keep it open until the answer\n",
                json_line(relay->id));
    bridge->is_over = true;
}

static void on_input(struct ev_loop *loop, ev_io *watcher, int events) {
    struct bridge *bridge = CONTAINER_OF(watcher, struct bridge, input);
    char piece[65536];
    ssize_t got = read(watcher->fd, piece, sizeof piece);
    if (got > 0) {
        take_input(bridge, piece, (size_t)got);
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        end_line(bridge);
        ev_io_stop(loop, watcher);
        timer_start(&bridge->parting, PARTING_SECONDS, on_parted, bridge);
    }
}

int run_mcp(const struct config *config, char *const *words, struct error *err) {
    struct bridge bridge = { 0 };
    int result = client_open(&bridge.client, config, err);
    ev_io_init(&bridge.input, on_input, STDIN_FILENO, EV_READ);
    ev_io_start(EV_DEFAULT, &bridge.input);
    while (result == 0 && !bridge.is_over && (ev_is_active(&bridge.input) || bridge.relays.count))
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    ev_io_stop(EV_DEFAULT, &bridge.input);
    op_cancel(&bridge.parting);
    list_each (struct relay, relay, &bridge.relays)
        relay_free(relay);
    client_close(&bridge.client);
    buf_free(&bridge.line);
    free(bridge.version);
    free(bridge.session);
    return result < 0 ? EXIT_FAILURE : 0;
}
