#include "gateway/http/mcp_batch.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/timer.h"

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

static void on_call_done(void *owner, json_object *result, const struct error *err) {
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
    call.done = on_call_done;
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

void mcp_batch_start(struct dispatcher *dispatcher, struct op **slot,
                     const struct mcp_batch_request *request) {
    struct batch *batch = xalloc(sizeof *batch);
    *batch = (struct batch){ .dispatcher = dispatcher, .request = *request };
    op_begin(&batch->op, slot, batch_free);
    timer_start(&batch->beginning, 0, begin, batch);
}
