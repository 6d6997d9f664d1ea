#include "gateway/ledger/wind_up.h"

#include "base/timer.h"
#include "gateway/ledger/collect.h"
#include "gateway/sandbox/attach.h"

static const double PAUSE = 0.02;

struct wind_up {
    struct op op;
    struct session *session;
    struct op *step, *deadline;
    op_done *done;
    void *owner;
};

static void wind_up_free(struct op *op) {
    struct wind_up *wind_up = CONTAINER_OF(op, struct wind_up, op);
    op_cancel(&wind_up->step);
    op_cancel(&wind_up->deadline);
    free(wind_up);
}

static void wind_up_end(void *owner, const struct error *err) {
    struct wind_up *wind_up = owner;
    op_end(&wind_up->op);
    wind_up->done(wind_up->owner, err);
    op_free(&wind_up->op);
}

static void kill_jobs(void *owner);

// Each request of the collecting has a time limit of its own.
static void on_killed(void *owner, const struct link_reply *reply, const struct error *err) {
    struct wind_up *wind_up = owner;
    if (err) {
        wind_up_end(wind_up, err);
    } else if (wire_number(reply->fields, TAG_RUNNING)) {
        timer_start(&wind_up->step, PAUSE, kill_jobs, wind_up);
    } else {
        op_cancel(&wind_up->deadline);
        collect_spool(wind_up->session, &wind_up->step, wind_up_end, wind_up);
    }
}

static void kill_jobs(void *owner) {
    struct wind_up *wind_up = owner;
    link_request(wind_up->session->link, &wind_up->step, WIRE_KILL, &(struct wire_out){ 0 }, 0,
                 on_killed, wind_up);
}

static void on_attached(void *owner, const struct error *err) {
    struct wind_up *wind_up = owner;
    if (link_is_ready(wind_up->session->link))
        kill_jobs(wind_up);
    else
        wind_up_end(wind_up, err && err->kind != ERR_APP_NOT_RUNNING ? err : NULL);
}

static void on_late(void *owner) {
    wind_up_end(owner, &(struct error){ ERR_UNAVAILABLE, "it or its jobs did not answer in time" });
}

void wind_up_start(struct session *session, struct op **slot, double seconds, op_done *done,
                   void *owner) {
    struct wind_up *wind_up = xalloc(sizeof *wind_up);
    *wind_up = (struct wind_up){ .session = session, .done = done, .owner = owner };
    op_begin(&wind_up->op, slot, wind_up_free);
    timer_start(&wind_up->deadline, seconds, on_late, wind_up);
    if (link_is_ready(session->link))
        kill_jobs(wind_up);
    else
        attach_start(session, &wind_up->step, on_attached, wind_up);
}
