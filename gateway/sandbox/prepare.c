#include "gateway/sandbox/prepare.h"

#include "base/timer.h"

enum { OPTIONAL_SECONDS = 8 };

struct prepare {
    struct op op;
    struct session *session;
    struct prepare_request request;
    struct op *step, *deadline;
    struct error verdict; // why an optional one is not tried
};

static void prepare_free(struct op *op) {
    struct prepare *prepare = CONTAINER_OF(op, struct prepare, op);
    op_cancel(&prepare->step);
    op_cancel(&prepare->deadline);
    free(prepare);
}

static void prepare_end(void *owner, const struct error *err) {
    struct prepare *prepare = owner;
    struct prepare_request request = prepare->request;
    op_cancel(prepare->op.slot);
    request.done(request.owner, err);
}

static void on_known_already(void *owner) {
    struct error verdict = ((struct prepare *)owner)->verdict;
    prepare_end(owner, verdict.kind ? &verdict : NULL);
}

static void on_timeout(void *owner) {
    struct prepare *prepare = owner;
    if (prepare->request.is_patient && prepare->session->awaits_image) {
        timer_start(&prepare->deadline, PREPARE_USUAL_SECONDS, on_timeout, prepare);
        return;
    }
    struct error err;
    error_format(&err, ERR_UNAVAILABLE,
                 "the %s is not ready yet; its image may be being pulled or built, or its virtual "
                 "machine booting, which sandbox_status shows. Try again in a minute",
                 roles[prepare->session->role].noun);
    prepare_end(prepare, &err);
}

void prepare_start(struct session *session, struct op **slot,
                   const struct prepare_request *request) {
    struct prepare *prepare = xalloc(sizeof *prepare);
    *prepare = (struct prepare){ .session = session, .request = *request };
    op_begin(&prepare->op, slot, prepare_free);
    double usual = request->is_optional ? OPTIONAL_SECONDS : PREPARE_USUAL_SECONDS;
    timer_start(&prepare->deadline, request->timeout > 0 ? request->timeout : usual, on_timeout,
                prepare);
    if ((request->goal == GOAL_CONVERGE && session_is_ready(session)) ||
        (request->is_optional && session_check_hope(session, &prepare->verdict) < 0))
        timer_start(&prepare->step, 0, on_known_already, prepare);
    else
        session_prepare(session, &prepare->step, request->goal, prepare_end, prepare);
}
