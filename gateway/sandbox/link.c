#include "gateway/sandbox/link.h"

#include "base/text.h"
#include "base/timer.h"
#include "common/wire/paths.h"
#include "docker/exec.h"
#include "gateway/api/errors.h"

static void open_exec(void *docker, struct op **slot, const char *container_id,
                      const struct transport_hooks *hooks) {
    docker_exec_start(docker, slot,
                      &(struct docker_exec_request){ container_id, WORDS(PATH_RUNNER, "link"),
                                                     hooks->opened, hooks->received, hooks->closed,
                                                     hooks->owner });
}

const struct transport transport_exec = { open_exec, docker_exec_send, docker_exec_backlog };

enum { MAX_BACKLOG = 64 << 20 };

struct link {
    struct op op;
    struct link_hooks hooks;
    const struct transport *transport;
    struct op *stream, *deadline;
    struct list requests;
    uint32_t last_number;
    bool is_ready;
    double hello_timeout;
};

struct request {
    struct op op;
    struct node node;
    struct link *link; // NULL once that has ended
    uint32_t number;
    struct op *deadline;
    link_done *done;
    void *owner;
};

static void send_frame(struct link *link, uint32_t number, enum wire_type type,
                       struct wire_view fields) {
    auto_wire frame = { 0 };
    wire_put_frame(&frame, number, type, fields);
    link->transport->send(link->stream, frame.data, frame.length);
}

static void request_free(struct op *op) {
    struct request *request = CONTAINER_OF(op, struct request, op);
    if (request->link)
        send_frame(request->link, request->number, WIRE_FORGET, (struct wire_view){ 0 });
    list_remove(&request->node);
    op_cancel(&request->deadline);
    free(request);
}

static void request_finish(struct request *request, struct link_reply reply,
                           const struct error *err) {
    struct request ended = *request;
    op_cancel(request->op.slot);
    ended.done(ended.owner, &reply, err);
}

static void on_orphaned(void *owner) {
    request_finish(
        owner, (struct link_reply){ 0 },
        &(struct error){ ERR_DISCONNECTED, "the link to the sandbox was lost; try again" });
}

static void orphan(struct request *request) {
    request->link = NULL;
    list_remove(&request->node);
    timer_start(&request->deadline, 0, on_orphaned, request);
}

static void link_free(struct op *op) {
    struct link *link = CONTAINER_OF(op, struct link, op);
    op_cancel(&link->stream);
    op_cancel(&link->deadline);
    list_each (struct request, request, &link->requests)
        orphan(request);
    free(link);
}

static void link_end(struct link *link, enum link_end how, const struct error *err) {
    struct link_hooks hooks = link->hooks;
    op_cancel(link->op.slot);
    hooks.closed(hooks.owner, how, err);
}

static void take_problem(struct request *request, struct wire_view fields) {
    struct problem problem;
    struct error err;
    problem_read(&problem, fields);
    problem_as_error(&problem, &err);
    request_finish(request, (struct link_reply){ .is_late = problem.kind == PROBLEM_TIMED_OUT },
                   &err);
}

static void take_reply(struct link *link, const struct wire_frame *frame) {
    list_each (struct request, request, &link->requests) {
        if (request->number != frame->number)
            continue;
        request->link = NULL;
        if (frame->type == WIRE_REPLY)
            request_finish(request, (struct link_reply){ .fields = frame->fields }, NULL);
        else
            take_problem(request, frame->fields);
        return;
    }
}

static void take_hello(struct link *link, const struct wire_frame *frame) {
    if (frame->type != WIRE_HELLO || wire_number(frame->fields, TAG_PROTOCOL) != WIRE_VERSION) {
        link_end(link, LINK_OTHER_VERSION,
                 &(struct error){ ERR_UNAVAILABLE,
                                  "another version of sidebox started it. The controller and every "
                                  "gateway of a host must be of one version" });
        return;
    }
    link->is_ready = true;
    op_cancel(&link->deadline);
    link->hooks.ready(link->hooks.owner, frame->fields);
}

// When an exec cannot start, the Engine says why on its stdout.
static void take_garbage(struct link *link, const struct buf *output) {
    struct error err;
    auto_free char *said =
        text_tidy(link->is_ready ? "the runner sent a frame that is too large" : output->data);
    error_format(&err, ERR_DISCONNECTED, "%.300s", said);
    link_end(link, LINK_BROKEN, &err);
}

static void on_received(void *owner, struct buf *output) {
    struct link *link = owner;
    op_hold(&link->op);
    struct wire_frame frame;
    for (long size; link->op.slot && (size = wire_read_frame(output->data, output->length,
                                                             WIRE_MAX_REPLY, &frame));) {
        if (size < 0) {
            take_garbage(link, output);
            break;
        }
        if (link->is_ready)
            take_reply(link, &frame);
        else
            take_hello(link, &frame);
        buf_consume(output, (size_t)size);
    }
    op_release(&link->op);
}

static void on_closed(void *owner, const struct error *err) {
    struct link *link = owner;
    // A conflict is a sandbox that has stopped or is paused.
    link_end(link,
             link->is_ready || link->deadline || err->kind == ERR_CONFLICT ? LINK_BROKEN
                                                                           : LINK_UNOPENED,
             err);
}

static void on_silence(void *owner) {
    link_end(owner, LINK_SILENT, &(struct error){ ERR_DISCONNECTED, "the runner does not answer" });
}

static void on_opened(void *owner) {
    struct link *link = owner;
    timer_start(&link->deadline, link->hello_timeout, on_silence, link);
}

void link_open(const struct transport *transport, void *context, struct op **slot,
               const char *container_id, double hello_timeout, const struct link_hooks *hooks) {
    struct link *link = xalloc(sizeof *link);
    op_begin(&link->op, slot, link_free);
    link->hooks = *hooks;
    link->transport = transport;
    link->hello_timeout = hello_timeout;
    transport->open(context, &link->stream, container_id,
                    &(struct transport_hooks){ on_opened, on_received, on_closed, link });
}

static struct link *ready_link(struct op *op) {
    struct link *link = op ? OP_AS(struct link, op, link_free) : NULL;
    return link && link->is_ready ? link : NULL;
}

static bool has_room(const struct link *link) {
    return link && link->transport->backlog(link->stream) <= MAX_BACKLOG;
}

bool link_is_ready(struct op *op) {
    return ready_link(op);
}

static void on_late(void *owner) {
    struct request *request = owner;
    request->link->hooks.late(request->link->hooks.owner);
    request_finish(
        request, (struct link_reply){ .is_late = true },
        &(struct error){ ERR_DISCONNECTED, "the sandbox did not answer in time; try again" });
}

void link_request(struct op *op, struct op **slot, enum wire_type type,
                  const struct wire_out *fields, double timeout, link_done *done, void *owner) {
    struct request *request = xalloc(sizeof *request);
    *request = (struct request){ .done = done, .owner = owner };
    op_begin(&request->op, slot, request_free);
    struct link *link = ready_link(op);
    if (!has_room(link)) {
        orphan(request);
        return;
    }
    link->last_number = link->last_number % UINT32_MAX + 1;
    request->link = link;
    request->number = link->last_number;
    list_append(&link->requests, &request->node);
    if (timeout > 0)
        timer_start(&request->deadline, timeout, on_late, request);
    send_frame(link, request->number, type, wire_written(fields));
}

void link_tell(struct op *op, enum wire_type type, const struct wire_out *fields) {
    if (has_room(ready_link(op)))
        send_frame(ready_link(op), 0, type, wire_written(fields));
}
