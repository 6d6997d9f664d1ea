#include "gateway/http/stream_socket.h"

#include "base/timer.h"
#include "gateway/api/errors.h"

enum { FIRST_MESSAGE_SECONDS = 10, GOODBYE_SECONDS = 600 };

struct stream_socket {
    struct node node;
    struct server *server;
    struct caller caller;
    const struct tool *tool;
    struct stream_io io;
    struct op *dispatch, *deadline;
    bool has_ended;
};

static void stream_socket_free(void *owner) {
    struct stream_socket *client = owner;
    list_remove(&client->node);
    op_cancel(&client->dispatch);
    op_cancel(&client->io.socket);
    op_cancel(&client->deadline);
    claim_release(&client->io.claim);
    caller_free(&client->caller);
    free(client);
}

static void on_call_done(void *owner, json_object *result, const struct error *err) {
    struct stream_socket *client = owner;
    auto_json *last = err ? errors_describe(err) : json_object_get(result);
    json_set_text(last, "type", err ? "error" : "exit");
    client->has_ended = true;
    websocket_send_json(client->io.socket, last);
    websocket_close(client->io.socket);
    // The client closes once it has read everything, which a pager can put off for long.
    timer_start(&client->deadline, err ? FIRST_MESSAGE_SECONDS : GOODBYE_SECONDS,
                stream_socket_free, client);
}

static void start_call(struct stream_socket *client, const char *data, size_t length) {
    auto_json *arguments = NULL;
    struct error err;
    op_cancel(&client->deadline);
    if (websocket_claim(client->io.socket, json_weigh(data, length), &err) < 0 ||
        json_parse(data, length, JSON_MAX_VALUES, &arguments, &err) < 0) {
        error_prefix(&err, "the first message");
        server_audit_refusal(client->server, &client->caller, client->tool->name, &err);
        on_call_done(client, NULL, &err);
        return;
    }
    dispatch_start(client->server->dispatcher, &client->dispatch,
                   &(struct dispatch_request){ .caller = &client->caller,
                                               .tool = client->tool,
                                               .arguments = arguments,
                                               .stream = &client->io,
                                               .done = on_call_done,
                                               .owner = client });
}

static void on_message(void *owner, bool is_text, const char *data, size_t length) {
    struct stream_socket *client = owner;
    if (client->has_ended)
        return;
    if (client->io.call) {
        client->io.message(client->io.call, is_text, data, length);
    } else if (!client->dispatch) {
        start_call(client, data, length);
    } else {
        op_cancel(&client->dispatch);
        on_call_done(
            client, NULL,
            &(struct error){ ERR_INVALID, "wait for the message \"started\" before sending more" });
    }
}

static void on_drained(void *owner) {
    struct stream_socket *client = owner;
    if (client->io.call && !client->has_ended)
        client->io.drained(client->io.call);
}

static void on_silence(void *owner) {
    struct stream_socket *client = owner;
    websocket_leave(&client->io.socket, CLOSE_POLICY_VIOLATION,
                    "send the arguments within 10 s of the handshake");
    stream_socket_free(client);
}

static void on_opened(void *owner) {
    struct stream_socket *client = owner;
    timer_start(&client->deadline, FIRST_MESSAGE_SECONDS, on_silence, client);
}

static void on_closed(void *owner, int status, const struct buf *body, const struct error *err) {
    stream_socket_free(owner);
}

void stream_socket_serve(const struct incoming *incoming) {
    struct stream_socket *client = xalloc(sizeof *client);
    *client = (struct stream_socket){ .server = incoming->server, .tool = incoming->tool };
    caller_copy(&client->caller, incoming->caller);
    list_append(&incoming->server->stream_sockets, &client->node);
    struct websocket_hooks hooks = { on_opened, on_message, on_drained, on_closed, client };
    struct error err;
    if (tool_check_scope(client->tool->scope, incoming->caller->key->scope, &err) < 0 ||
        dispatcher_claim(client->server->dispatcher, incoming->caller->key, &client->io.claim,
                         &err) < 0 ||
        websocket_accept(&client->io.socket, incoming->request, &hooks, &err) < 0) {
        server_audit_refusal(client->server, &client->caller, client->tool->name, &err);
        errors_respond(incoming->request, &err);
        stream_socket_free(client);
    }
}

void stream_sockets_close(struct server *server) {
    list_each (struct stream_socket, client, &server->stream_sockets) {
        op_cancel(&client->dispatch);
        websocket_leave(&client->io.socket, CLOSE_GOING_AWAY, "the gateway is stopping");
        stream_socket_free(client);
    }
}
