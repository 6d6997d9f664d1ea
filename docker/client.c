#include "docker/client.h"

#include <string.h>

#include "base/json_stream.h"
#include "base/text.h"
#include "base/timer.h"
#include "docker/session.h"

enum { MAX_BODY = 16 << 20 };

struct call {
    struct op op;
    struct docker *docker;
    struct docker_request request; // its pointers are replaced by the copies below
    char *path, *header;
    struct buf body;
    struct op *step;
    struct json_stream stream;
    bool opened, notifying;
};

static void call_free(struct op *op) {
    struct call *call = CONTAINER_OF(op, struct call, op);
    op_cancel(&call->step);
    if (call->notifying)
        return; // on_progress is still using it, and frees it next
    free(call->path);
    free(call->header);
    buf_free(&call->body);
    json_stream_free(&call->stream);
    free(call);
}

static void finish(struct call *call, const struct docker_reply *reply, const struct error *err) {
    op_end(&call->op);
    call->request.done(call->request.owner, err ? &(struct docker_reply){ 0 } : reply, err);
    call_free(&call->op);
}

static void pass_values_on(struct call *call, struct buf *body) {
    while (call->op.slot) {
        auto_json *value = NULL;
        struct error err;
        int got = json_stream_next(&call->stream, body, &value, &err);
        if (got == 0)
            return;
        if (got > 0) {
            call->request.each(call->request.owner, value);
        } else {
            error_prefix(&err, "the Engine's answer cannot be read");
            finish(call, NULL, &err);
        }
    }
}

static void on_progress(void *owner, const struct transfer_reply *reply) {
    struct call *call = owner;
    if (reply->status < 200 || reply->status >= 300)
        return;
    call->notifying = true;
    if (!call->opened) {
        call->opened = true;
        session_note_answer(call->docker, reply);
        if (call->request.opened)
            call->request.opened(call->request.owner);
    }
    if (call->op.slot && call->request.each)
        pass_values_on(call, reply->body);
    else if (call->op.slot && call->request.received)
        call->request.received(call->request.owner, reply->body);
    call->notifying = false;
    if (!call->op.slot)
        call_free(&call->op);
}

static int read_body(struct call *call, const struct buf *body, json_object **json,
                     struct error *err) {
    if (!json_stream_is_whole(&call->stream))
        return error_set(err, ERR_DISCONNECTED, "the Engine's answer was cut short");
    if (call->request.each || call->request.received || !body->length)
        return 0;
    if (json_parse(body->data, body->length, MAX_BODY, json, err) < 0)
        return error_set(err, ERR_UNAVAILABLE, "the Engine's answer is %s", err->text);
    return 0;
}

static void on_done(void *owner, const struct transfer_reply *reply, const struct error *failure) {
    struct call *call = owner;
    auto_json *json = NULL;
    struct error err;
    if (session_judge(call->docker, call->request.method, call->path, reply, failure, &err) < 0 ||
        read_body(call, reply->body, &json, &err) < 0)
        finish(call, NULL, &err);
    else
        finish(
            call,
            &(struct docker_reply){ json, transfer_header(reply, "X-Docker-Container-Path-Stat") },
            NULL);
}

static void send_request(void *owner, const struct error *err) {
    struct call *call = owner;
    if (err) {
        finish(call, NULL, err);
        return;
    }
    const struct docker_request *request = &call->request;
    auto_free char *path = xformat("/v%s%s", docker_api_version(call->docker), call->path);
    const char *type =
        request->tar ? "Content-Type: application/x-tar" : "Content-Type: application/json";
    transfer_start(&call->step,
                   &(struct transfer_request){
                       .endpoint = &docker_get_host(call->docker)->endpoint,
                       .method = request->method,
                       .path = path,
                       .headers = WORDS(type, call->header),
                       .body = call->body.data,
                       .body_length = call->body.length,
                       .timeout = request->timeout == 0 ? 30 : GREATER(request->timeout, 0),
                       .idle_timeout = request->idle_timeout,
                       .limit = MAX_BODY,
                       .progress = on_progress,
                       .done = on_done,
                       .owner = call,
                   });
    buf_free(&call->body);
}

void docker_call(struct docker *docker, struct op **slot, const struct docker_request *request) {
    struct call *call = xalloc(sizeof *call);
    *call = (struct call){ .docker = docker,
                           .request = *request,
                           .path = xstrdup(request->path),
                           .header = xstrdup(request->header) };
    op_begin(&call->op, slot, call_free);
    if (!request->method)
        call->request.method = "GET";
    if (request->tar)
        buf_add(&call->body, request->tar->data, request->tar->length);
    else if (request->json)
        buf_add_text(&call->body, json_line(request->json));
    if (session_is_agreed(docker))
        send_request(call, NULL);
    else
        docker_connect(docker, &call->step, send_request, call);
}

void docker_inspect(struct docker *docker, struct op **slot, const char *container,
                    docker_done *done, void *owner) {
    auto_free char *escaped = text_url_escape(container);
    auto_free char *path = xformat("/containers/%s/json", escaped);
    docker_call(docker, slot,
                &(struct docker_request){ .path = path, .done = done, .owner = owner });
}
