#include "gateway/server/stream_socket.h"

#include "api/errors.h"
#include "base/timer.h"
#include "gateway/call/call.h"

enum { FIRST_MESSAGE_SECONDS = 10, GOODBYE_SECONDS = 600 };

static void stream_socket_free(void *owner) {
    struct channel *channel = owner;
    list_remove(&channel->node);
    op_cancel(&channel->call_slot);
    op_cancel(&channel->socket);
    op_cancel(&channel->deadline);
    caller_free(&channel->caller);
    free(channel);
}

static void on_call_done(void *owner, json_object *result, const struct error *err) {
    struct channel *channel = owner;
    auto_json *last = err ? errors_describe(err) : json_object_get(result);
    json_set_text(last, "type", err ? "error" : "exit");
    channel->has_ended = true;
    websocket_send_json(channel->socket, last);
    websocket_close(channel->socket);
    // The client closes once it has read everything, which a pager can put off for long.
    timer_start(&channel->deadline, err ? FIRST_MESSAGE_SECONDS : GOODBYE_SECONDS,
                stream_socket_free, channel);
}

static void start_call(struct channel *channel, const char *data, size_t length) {
    auto_json *arguments = NULL;
    struct error err;
    op_cancel(&channel->deadline);
    if (json_parse(data, length, JSON_MAX_VALUES, &arguments, &err) < 0) {
        error_prefix(&err, "the first message");
        caller_audit_refusal(&channel->caller, tool_stream.name, &err);
        on_call_done(channel, NULL, &err);
        return;
    }
    call_start(&channel->call_slot, &(struct call_request){ .caller = &channel->caller,
                                                            .tool = &tool_stream,
                                                            .arguments = arguments,
                                                            .channel = channel,
                                                            .done = on_call_done,
                                                            .owner = channel });
}

static void on_message(void *owner, bool is_text, const char *data, size_t length) {
    struct channel *channel = owner;
    if (channel->has_ended)
        return;
    if (channel->call) {
        channel->message(channel->call, is_text, data, length);
    } else if (!channel->call_slot) {
        start_call(channel, data, length);
    } else {
        op_cancel(&channel->call_slot);
        on_call_done(
            channel, NULL,
            &(struct error){ ERR_INVALID, "wait for the message \"started\" before sending more" });
    }
}

static void on_drained(void *owner) {
    struct channel *channel = owner;
    if (channel->call && !channel->has_ended)
        channel->drained(channel->call);
}

static void on_opened(void *owner) {
    struct channel *channel = owner;
    timer_start(&channel->deadline, FIRST_MESSAGE_SECONDS, stream_socket_free, channel);
}

static void on_closed(void *owner, int status, const struct buf *body, const struct error *err) {
    stream_socket_free(owner);
}

void stream_socket_serve(const struct caller *caller, struct http_request *request) {
    struct channel *channel = xalloc(sizeof *channel);
    caller_copy(&channel->caller, caller);
    list_append(&caller->gateway->channels, &channel->node);
    struct websocket_hooks hooks = { on_opened, on_message, on_drained, on_closed, channel };
    struct error err;
    if (tool_check_scope(&tool_stream, caller->key->scope, &err) < 0 ||
        websocket_accept(&channel->socket, request, &hooks, &err) < 0) {
        caller_audit_refusal(caller, tool_stream.name, &err);
        errors_respond(request, &err);
        stream_socket_free(channel);
    }
}

void stream_sockets_close(struct gateway *gateway) {
    list_each (struct channel, channel, &gateway->channels)
        stream_socket_free(channel);
}
