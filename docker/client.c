#include "docker/client.h"

#include <string.h>

#include "base/json_stream.h"
#include "base/text.h"
#include "base/timer.h"
#include "docker/engine_internal.h"

enum { MAX_BODY = 16 << 20 };

struct pending {
    struct op op;
    struct docker *docker;
    struct docker_request request; // its pointers are replaced by the copies below
    char *path, *header;
    struct buf body;
    struct op *step;
    struct json_stream stream;
    bool opened;
};

static void pending_free(struct op *op) {
    struct pending *pending = CONTAINER_OF(op, struct pending, op);
    op_cancel(&pending->step);

    free(pending->path);
    free(pending->header);
    buf_free(&pending->body);
    json_stream_free(&pending->stream);
    free(pending);
}

static void pending_finish(struct pending *pending, const struct docker_reply *reply,
                           const struct error *err) {
    op_end(&pending->op);
    pending->request.done(pending->request.owner, err ? &(struct docker_reply){ 0 } : reply, err);
    op_free(&pending->op);
}

static void pass_values_on(struct pending *pending, struct buf *body) {
    while (pending->op.slot) {
        auto_json *value = NULL;
        struct error err;
        int got = json_stream_next(&pending->stream, body, &value, &err);
        if (got == 0)
            return;
        if (got > 0) {
            pending->request.each(pending->request.owner, value);
        } else {
            error_prefix(&err, "the Engine's answer cannot be read");
            pending_finish(pending, NULL, &err);
        }
    }
}

static void on_progress(void *owner, const struct transfer_reply *reply) {
    struct pending *pending = owner;
    if (reply->status < 200 || reply->status >= 300)
        return;
    op_hold(&pending->op);
    if (!pending->opened) {
        pending->opened = true;
        engine_note_answer(pending->docker, reply);
        if (pending->request.opened)
            pending->request.opened(pending->request.owner);
    }
    if (pending->op.slot && pending->request.each)
        pass_values_on(pending, reply->body);
    else if (pending->op.slot && pending->request.received)
        pending->request.received(pending->request.owner, reply->body);
    op_release(&pending->op);
}

static int read_body(struct pending *pending, const struct buf *body, json_object **json,
                     struct error *err) {
    if (!json_stream_is_whole(&pending->stream))
        return error_set(err, ERR_DISCONNECTED, "the Engine's answer was cut short");
    if (pending->request.each || pending->request.received || !body->length)
        return 0;
    if (json_parse(body->data, body->length, MAX_BODY, json, err) < 0)
        return error_set(err, ERR_UNAVAILABLE, "the Engine's answer is %s", err->text);
    return 0;
}

static void on_done(void *owner, const struct transfer_reply *reply, const struct error *failure) {
    struct pending *pending = owner;
    auto_json *json = NULL;
    struct error err;
    if (engine_judge(pending->docker, pending->request.method, pending->path, reply, failure,
                     &err) < 0 ||
        read_body(pending, reply->body, &json, &err) < 0)
        pending_finish(pending, NULL, &err);
    else
        pending_finish(
            pending,
            &(struct docker_reply){ json, transfer_header(reply, "X-Docker-Container-Path-Stat") },
            NULL);
}

static void send_request(void *owner, const struct error *err) {
    struct pending *pending = owner;
    if (err) {
        pending_finish(pending, NULL, err);
        return;
    }
    const struct docker_request *request = &pending->request;
    auto_free char *path = xformat("/v%s%s", docker_api_version(pending->docker), pending->path);
    const char *type =
        request->tar ? "Content-Type: application/x-tar" : "Content-Type: application/json";
    transfer_start(&pending->step,
                   &(struct transfer_request){
                       .endpoint = &docker_get_host(pending->docker)->endpoint,
                       .method = request->method,
                       .path = path,
                       .headers = WORDS(type, pending->header),
                       .body = pending->body.data,
                       .body_length = pending->body.length,
                       .timeout = request->timeout == 0 ? 30 : MAX(request->timeout, 0),
                       .idle_timeout = request->idle_timeout,
                       .limit = MAX_BODY,
                       .progress = on_progress,
                       .done = on_done,
                       .owner = pending,
                   });
    buf_free(&pending->body);
}

void docker_call(struct docker *docker, struct op **slot, const struct docker_request *request) {
    struct pending *pending = xalloc(sizeof *pending);
    *pending = (struct pending){ .docker = docker,
                                 .request = *request,
                                 .path = xstrdup(request->path),
                                 .header = xstrdup(request->header) };
    op_begin(&pending->op, slot, pending_free);
    if (!request->method)
        pending->request.method = "GET";
    if (request->tar)
        buf_add(&pending->body, request->tar->data, request->tar->length);
    else if (request->json)
        buf_add_text(&pending->body, json_line(request->json));
    if (engine_is_agreed(docker))
        send_request(pending, NULL);
    else
        docker_connect(docker, &pending->step, send_request, pending);
}
