#include "gateway/sandbox/attach.h"

#include "gateway/sandbox/prepare.h"

struct attach {
    struct op op;
    struct session *session;
    struct op *step;
    op_done *done;
    void *owner;
};

static void attach_free(struct op *op) {
    struct attach *attach = CONTAINER_OF(op, struct attach, op);
    op_cancel(&attach->step);
    free(attach);
}

static void attach_end(void *owner, const struct error *err) {
    struct attach *attach = owner;
    op_end(&attach->op);
    attach->done(attach->owner, err);
    op_free(&attach->op);
}

static void on_inspected(void *owner, const struct docker_reply *reply, const struct error *err) {
    static const struct error absent = { ERR_APP_NOT_RUNNING, "the container is not running" };
    struct attach *attach = owner;
    struct error failure;
    if (err && err->kind != ERR_NOT_FOUND) {
        error_format(&failure, ERR_UNAVAILABLE, "%s", err->text);
        attach_end(attach, &failure);
    } else if (container_state(reply->json) != STATE_RUNNING) {
        attach_end(attach, &absent);
    } else {
        prepare_start(attach->session, &attach->step,
                      &(struct prepare_request){ .done = attach_end, .owner = attach });
    }
}

void attach_start(struct session *session, struct op **slot, op_done *done, void *owner) {
    struct attach *attach = xalloc(sizeof *attach);
    *attach = (struct attach){ .session = session, .done = done, .owner = owner };
    op_begin(&attach->op, slot, attach_free);
    docker_inspect(session->sessions->site->docker, &attach->step,
                   sandbox_name(session->app_id, session->role).text, on_inspected, attach);
}
