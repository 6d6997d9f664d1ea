#include "gateway/http/mcp.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/timer.h"
#include "gateway/api/errors.h"
#include "gateway/api/routes.h"
#include "gateway/dispatch/dispatch.h"
#include "gateway/http/mcp_message.h"

// Answers a batch of MCP messages, which the revision 2025-03-26 allows. Its calls run side by
// side.

struct mcp_batch_request {
    json_object *messages;
    struct dispatch_request usual; // all of a call but its tool, its arguments and its callback
    // For each message that is not a call, before its answer is taken.
    void (*note)(void *owner, const struct mcp_message *message);
    void (*done)(void *owner, json_object *answers); // lent, and maybe empty
    void *owner;
};

struct member {
    struct batch *batch;
    struct mcp_message message;
    struct op *call;
};

struct batch {
    struct op op;
    struct dispatcher *dispatcher;
    struct mcp_batch_request request;
    struct op *beginning;
    struct member members[MCP_MAX_BATCH];
    size_t open_calls;
};

static void batch_free(struct op *op) {
    struct batch *batch = CONTAINER_OF(op, struct batch, op);
    op_cancel(&batch->beginning);
    for (size_t i = 0; i < COUNT(batch->members); i++) {
        op_cancel(&batch->members[i].call);
        mcp_message_free(&batch->members[i].message);
    }
    free(batch);
}

static void finish_if_answered(struct batch *batch) {
    if (batch->open_calls)
        return;
    auto_json *answers = json_new_array();
    for (size_t i = 0; i < COUNT(batch->members); i++)
        if (batch->members[i].message.answer)
            json_push(answers, json_object_get(batch->members[i].message.answer));
    op_end(&batch->op);
    batch->request.done(batch->request.owner, answers);
    op_free(&batch->op);
}

static void on_item_done(void *owner, json_object *result, const struct error *err) {
    struct member *member = owner;
    member->message.answer = mcp_call_answer(&member->message, result, err);
    member->batch->open_calls--;
    finish_if_answered(member->batch);
}

static void start_member(struct batch *batch, struct member *member, json_object *whole) {
    struct dispatch_request call = batch->request.usual;
    member->batch = batch;
    mcp_message_read_member(&member->message, whole, call.caller->key);
    if (member->message.kind != MCP_CALL) {
        batch->request.note(batch->request.owner, &member->message);
        return;
    }
    call.tool = member->message.tool;
    call.arguments = member->message.arguments;
    call.done = on_item_done;
    call.owner = member;
    batch->open_calls++;
    dispatch_start(batch->dispatcher, &member->call, &call);
}

static void begin(void *owner) {
    struct batch *batch = owner;
    for (size_t i = 0; i < json_length(batch->request.messages); i++)
        start_member(batch, &batch->members[i], json_at(batch->request.messages, i));
    finish_if_answered(batch);
}

static void mcp_batch_start(struct dispatcher *dispatcher, struct op **slot,
                            const struct mcp_batch_request *request) {
    struct batch *batch = xalloc(sizeof *batch);
    *batch = (struct batch){ .dispatcher = dispatcher, .request = *request };
    op_begin(&batch->op, slot, batch_free);
    timer_start(&batch->beginning, 0, begin, batch);
}

// A quick call is answered as plain JSON. A slow one becomes an event stream, long before any
// client stops waiting for the headers.
static const double STREAM_AFTER = 1, PROGRESS_EVERY = 5;

// Many clients give up on a call at 60 s.
enum { DEFAULT_WAIT_SECONDS = 50 };

struct mcp_exchange {
    struct node node;
    struct server *server;
    struct caller caller;
    struct http_request *request;
    struct mcp_message message;
    char *session;
    struct op *call, *tick;
    double began;
    bool is_streaming;
};

static void mcp_exchange_free(void *owner) {
    struct mcp_exchange *exchange = owner;
    list_remove(&exchange->node);
    op_cancel(&exchange->call);
    op_cancel(&exchange->tick);
    mcp_message_free(&exchange->message);
    caller_free(&exchange->caller);
    free(exchange->session);
    free(exchange);
}

static void open_stream(struct mcp_exchange *exchange) {
    if (exchange->is_streaming)
        return;
    exchange->is_streaming = true;
    http_stream_open(exchange->request, "text/event-stream");
    http_stream_write(exchange->request, ": open\n\n");
}

static void send_event(struct mcp_exchange *exchange, json_object *message) {
    auto_free char *event = xformat("event: message\ndata: %s\n\n", json_line(message));
    http_stream_write(exchange->request, event);
}

static void on_tick(void *owner) {
    struct mcp_exchange *exchange = owner;
    open_stream(exchange);
    if (exchange->message.progress_token) {
        auto_json *progress =
            mcp_progress(&exchange->message, (int64_t)(timer_now() - exchange->began + 0.5));
        json_set_text(json_get(progress, "params"), "message", dispatch_progress(exchange->call));
        send_event(exchange, progress);
    } else {
        http_stream_write(exchange->request, ": running\n\n");
    }
    timer_start(&exchange->tick, PROGRESS_EVERY, on_tick, exchange);
}

static void finish(struct mcp_exchange *exchange, json_object *answer) {
    if (exchange->is_streaming) {
        send_event(exchange, answer);
        http_stream_end(exchange->request);
    } else {
        http_respond_json(exchange->request, 200, answer);
    }
    mcp_exchange_free(exchange);
}

static void on_call_done(void *owner, json_object *result, const struct error *err) {
    struct mcp_exchange *exchange = owner;
    auto_json *answer = mcp_call_answer(&exchange->message, result, err);
    finish(exchange, answer);
}

static void on_batch_done(void *owner, json_object *answers) {
    struct mcp_exchange *exchange = owner;
    if (json_length(answers) || exchange->is_streaming) {
        finish(exchange, answers);
        return;
    }
    http_respond(exchange->request, 202, NULL, "");
    mcp_exchange_free(exchange);
}

// Request IDs are small counters, so two agents with one key are told apart by their sessions.
static void cancel_call(const struct mcp_exchange *notice, json_object *id) {
    list_each (struct mcp_exchange, exchange, &notice->server->mcp_exchanges) {
        if (id && !exchange->message.is_modern && json_object_equal(exchange->message.id, id) &&
            text_is(exchange->session, notice->session) &&
            crypto_same_digest(&exchange->caller.key->digest, &notice->caller.key->digest)) {
            open_stream(exchange);
            http_stream_end(exchange->request);
            mcp_exchange_free(exchange);
        }
    }
}

// What a message that runs no tool asks for, besides its answer.
static void note_message(void *owner, const struct mcp_message *message) {
    struct mcp_exchange *exchange = owner;
    if (message->kind == MCP_CANCEL)
        cancel_call(exchange, message->id);
    if (message->tool_name)
        server_audit_refusal(exchange->server, &exchange->caller, message->tool_name,
                             &(struct error){ .kind = ERR_INVALID });
}

static void start_calls(struct mcp_exchange *exchange) {
    struct dispatch_request call = { .caller = &exchange->caller,
                                     .tool = exchange->message.tool,
                                     .arguments = exchange->message.arguments,
                                     .default_wait = DEFAULT_WAIT_SECONDS,
                                     .is_for_model = true,
                                     .done = on_call_done,
                                     .owner = exchange };
    exchange->began = timer_now();
    list_append(&exchange->server->mcp_exchanges, &exchange->node);
    timer_start(&exchange->tick, STREAM_AFTER, on_tick, exchange);
    if (exchange->message.kind == MCP_CALL)
        dispatch_start(exchange->server->dispatcher, &exchange->call, &call);
    else
        mcp_batch_start(exchange->server->dispatcher, &exchange->call,
                        &(struct mcp_batch_request){ exchange->message.whole, call, note_message,
                                                     on_batch_done, exchange });
}

static char *tidy_header(struct http_request *request, const char *name) {
    const char *value = http_header(request, name);
    return value ? text_tidy(value) : NULL;
}

static void read_message(struct mcp_exchange *exchange, const struct buf *body) {
    auto_free char *version = tidy_header(exchange->request, "MCP-Protocol-Version");
    auto_free char *method = tidy_header(exchange->request, "Mcp-Method");
    auto_free char *name = tidy_header(exchange->request, "Mcp-Name");
    const char *session = http_header(exchange->request, "Mcp-Session-Id");
    exchange->session = xstrdup(session ? session : "");
    mcp_message_read(&exchange->message, body, &(struct mcp_headers){ version, method, name },
                     exchange->caller.key);
}

static void send_answer(struct mcp_exchange *exchange) {
    const struct mcp_message *message = &exchange->message;
    if (message->opens_session) {
        // Never stored or required: it only scopes cancellation.
        char session[33];
        crypto_random_hex(session, sizeof session);
        http_add_header(exchange->request, "Mcp-Session-Id", session);
    }
    http_respond_json(exchange->request, message->status, message->answer);
}

static void on_body(void *owner, const struct buf *body, const struct error *err) {
    struct mcp_exchange *exchange = owner;
    if (err) {
        server_audit_refusal(exchange->server, &exchange->caller, NULL, err);
        errors_respond(exchange->request, err);
        mcp_exchange_free(exchange);
        return;
    }
    read_message(exchange, body);
    if (exchange->message.kind == MCP_CALL || exchange->message.kind == MCP_BATCH) {
        start_calls(exchange);
        return;
    }
    note_message(exchange, &exchange->message);
    if (exchange->message.kind == MCP_ANSWER)
        send_answer(exchange);
    else
        http_respond(exchange->request, 202, NULL, "");
    mcp_exchange_free(exchange);
}

void mcp_serve(const struct incoming *incoming) {
    struct mcp_exchange *exchange = xalloc(sizeof *exchange);
    *exchange = (struct mcp_exchange){ .server = incoming->server, .request = incoming->request };
    caller_copy(&exchange->caller, incoming->caller);
    http_read_body(incoming->request, API_MAX_BODY, on_body, mcp_exchange_free, exchange);
}
