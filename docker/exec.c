#include "docker/exec.h"

#include "base/text.h"
#include "docker/engine_internal.h"
#include "docker/frames.h"
#include "net/upgraded.h"

enum { KEPT_ERRORS = 400 };

struct exec {
    struct op op;
    struct docker *docker;
    struct docker_exec_request request;
    const char *route;
    struct op *step;
    struct docker_frames frames;
    struct buf output, errors;
};

static void exec_free(struct op *op) {
    struct exec *exec = CONTAINER_OF(op, struct exec, op);
    op_cancel(&exec->step);

    buf_free(&exec->output);
    buf_free(&exec->errors);
    free(exec);
}

static void exec_end(struct exec *exec, const struct error *err) {
    op_end(&exec->op);
    exec->request.closed(exec->request.owner, err);
    op_free(&exec->op);
}

static void on_opened(void *owner) {
    struct exec *exec = owner;
    exec->request.opened(exec->request.owner);
}

static void on_received(void *owner, struct buf *input) {
    struct exec *exec = owner;
    docker_frames_split(&exec->frames, input, &exec->output, &exec->errors);
    buf_truncate(&exec->errors, KEPT_ERRORS);
    op_hold(&exec->op);
    exec->request.received(exec->request.owner, &exec->output);
    op_release(&exec->op);
}

static void on_closed(void *owner, int status, const struct buf *body,
                      const struct error *failure) {
    struct exec *exec = owner;
    struct error err = *failure;
    auto_free char *said = text_tidy(buf_text(&exec->errors));
    if (status >= 400)
        engine_judge_status("POST", exec->route, status, body, &err);
    else if (status && status != 101)
        error_format(&err, ERR_FORBIDDEN,
                     "POST %s was answered with %d instead of 101, so a proxy before "
                     "the Engine does not pass "
                     "connection upgrades on; let it pass the Upgrade header, or give sidebox the "
                     "Engine's own socket",
                     exec->route, status);
    else if (*said)
        error_format(&err, ERR_DISCONNECTED, "%s", said);
    exec_end(exec, &err);
}

static void upgrade(struct exec *exec, const char *route, const char *body) {
    auto_free char *path = xformat("/v%s%s", docker_api_version(exec->docker), route);
    upgraded_start(
        &exec->step,
        &(struct upgraded_request){
            .endpoint = &docker_get_host(exec->docker)->endpoint,
            .method = "POST",
            .path = path,
            .headers = WORDS("Upgrade: tcp", "Content-Type: application/json"),
            .body = body,
            .timeout = 30,
        },
        &(struct upgraded_hooks){
            .opened = on_opened, .received = on_received, .closed = on_closed, .owner = exec });
}

static void on_created(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct exec *exec = owner;
    const char *id = json_get_text(reply->json, "Id");
    if (!text_is_hex(id, 64)) {
        exec_end(exec,
                 err ? err : &(struct error){ ERR_UNAVAILABLE, "the Engine gave no exec ID" });
        return;
    }
    auto_free char *route = xformat("/exec/%s/start", id);
    upgrade(exec, route, "{\"Detach\":false,\"Tty\":false}");
}

void docker_attach_start(struct docker *docker, struct op **slot,
                         const struct docker_exec_request *request) {
    struct exec *exec = xalloc(sizeof *exec);
    *exec =
        (struct exec){ .docker = docker, .request = *request, .route = "/containers/{id}/attach" };
    op_begin(&exec->op, slot, exec_free);
    auto_free char *route =
        xformat("/containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1", request->container);
    upgrade(exec, route, NULL);
}

void docker_exec_start(struct docker *docker, struct op **slot,
                       const struct docker_exec_request *request) {
    struct exec *exec = xalloc(sizeof *exec);
    *exec = (struct exec){ .docker = docker, .request = *request, .route = "/exec/{id}/start" };
    op_begin(&exec->op, slot, exec_free);
    auto_json *body = json_new_object();
    json_set_words(body, "Cmd", request->command);
    json_set_bool(body, "AttachStdin", true);
    json_set_bool(body, "AttachStdout", true);
    json_set_bool(body, "AttachStderr", true);
    auto_free char *path = xformat("/containers/%s/exec", request->container);
    docker_call(
        docker, &exec->step,
        &(struct docker_request){
            .method = "POST", .path = path, .json = body, .done = on_created, .owner = exec });
}

void docker_exec_send(struct op *op, const void *data, size_t length) {
    upgraded_send(OP_AS(struct exec, op, exec_free)->step, data, length);
}

size_t docker_exec_backlog(struct op *op) {
    return upgraded_backlog(OP_AS(struct exec, op, exec_free)->step);
}
