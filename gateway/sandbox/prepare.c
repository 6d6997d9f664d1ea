#include "gateway/sandbox/prepare.h"

#include "base/timer.h"

enum { LISTING_SECONDS = 5, OPTIONAL_SECONDS = 8, MAX_RENEWALS = 2 };

struct prepare {
    struct op op;
    struct session *session;
    struct prepare_request request;
    struct op *step, *deadline;
    int renewals;
    struct error verdict; // why an optional one is not tried
};

static void prepare_free(struct op *op) {
    struct prepare *prepare = CONTAINER_OF(op, struct prepare, op);
    op_cancel(&prepare->step);
    op_cancel(&prepare->deadline);
    prepare->session->renewers -= prepare->renewals > 0;
    free(prepare);
}

static void prepare_end(struct prepare *prepare, const struct error *err) {
    struct prepare_request request = prepare->request;
    op_cancel(prepare->op.slot);
    request.done(request.owner, err);
}

static bool has_live_job(struct wire_view listing) {
    wire_each (job, listing, TAG_ITEM)
        if (wire_number(job, TAG_RUNNING) || wire_number(job, TAG_HAS_CHILDREN))
            return true;
    return false;
}

static void on_ready(void *owner, const struct error *err);

static void on_jobs_listed(void *owner, const struct link_reply *reply, const struct error *err) {
    struct prepare *prepare = owner;
    struct session *session = prepare->session;
    if (!err && (has_live_job(reply->fields) || session->users > session->renewers)) {
        prepare_end(
            prepare,
            &(struct error){ ERR_UNAVAILABLE,
                             "the sandbox was started by an older sidebox, and must restart to do "
                             "this. That would end the jobs and calls that are under way in it",
                             ADVICE_RENEW_RUNNER });
        return;
    }
    // After an error, another call has usually begun the renewal.

    session_prepare(session, &prepare->step, err ? GOAL_CONVERGE : GOAL_RENEW, on_ready, prepare);
}

static void on_ready(void *owner, const struct error *err) {
    struct prepare *prepare = owner;
    struct session *session = prepare->session;
    if (err || !prepare->request.features ||
        link_has_features(session->link, prepare->request.features)) {
        prepare_end(prepare, err);
    } else if (prepare->renewals == MAX_RENEWALS) {
        prepare_end(prepare,
                    &(struct error){
                        ERR_UNAVAILABLE,
                        "an older sidebox keeps starting this sandbox, and its runner cannot do "
                        "this. The operator must upgrade the controller and every gateway" });
    } else {
        session->renewers += !prepare->renewals++;
        link_request(session->link, &prepare->step, WIRE_JOBS, &(struct wire_out){ 0 },
                     LISTING_SECONDS, on_jobs_listed, prepare);
    }
}

static void on_known_already(void *owner) {
    struct error verdict = ((struct prepare *)owner)->verdict;
    on_ready(owner, verdict.kind ? &verdict : NULL);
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
        session_prepare(session, &prepare->step, request->goal, on_ready, prepare);
}
