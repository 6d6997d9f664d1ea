#include "gateway/tools/changes/undo_job.h"

#include "base/timer.h"
#include "gateway/tools/jobs/job_id.h"
#include "gateway/tools/recording.h"

enum { LONGEST_MS = 600000, FEEDING_SECONDS = 60 };

struct undo_job {
    struct op op;
    struct call *call;
    struct undo_job_request request;
    struct op *step;
    struct wire_out manifest;
    size_t manifest_sent;
    int64_t last_position; // of the pieces that have been sent
};

static void undo_job_free(struct op *op) {
    struct undo_job *job = CONTAINER_OF(op, struct undo_job, op);
    op_cancel(&job->step);
    wire_free(&job->manifest);
    free(job);
}

static void undo_job_end(struct undo_job *job, struct wire_view reply, const struct error *err) {
    struct call *call = job->call;
    if (call->owns_job)
        session_kill_job(call->session, call->job_id);
    call->owns_job = false;
    op_end(&job->op);
    job->request.done(call, reply, wire_get(wire_get(reply, TAG_STDOUT), TAG_DATA), err);
    op_free(&job->op);
}

static void undo_job_fail(struct undo_job *job, const struct error *err) {
    undo_job_end(job, (struct wire_view){ 0 }, err);
}

static void on_ended(void *owner, const struct link_reply *reply, const struct error *err) {
    static const struct error killed = { ERR_UNAVAILABLE,
                                         "the undo was killed before it had finished" };
    if (err || !wire_has(reply->fields, TAG_EXIT_CODE) || wire_number(reply->fields, TAG_EXIT_CODE))
        undo_job_fail(owner, err ? err : &killed);
    else
        undo_job_end(owner, reply->fields, NULL);
}

static void send_frames(struct undo_job *job, const struct wire_out *frames, bool is_last);

static void put_frame(struct wire_out *frames, enum wire_type type, int64_t offset,
                      struct wire_view data) {
    size_t frame = wire_open_frame(frames, 0, type);
    wire_put_number(frames, TAG_OFFSET, offset);
    wire_put(frames, TAG_DATA, data.data, data.length);
    wire_close_frame(frames, frame);
}

static void on_pieces(void *owner, json_object *rows, const struct error *err) {
    struct undo_job *job = owner;
    auto_wire frames = { 0 };
    json_each (row, rows) {
        job->last_position = json_get_int(row, "position");
        put_frame(&frames, WIRE_CONTENT, job->last_position, store_bytes(row, "data"));
    }
    if (!json_length(rows))
        put_frame(&frames, WIRE_END, 0, (struct wire_view){ 0 });
    if (err)
        undo_job_fail(job, err);
    else
        send_frames(job, &frames, !json_length(rows));
}

static void on_taken(void *owner, const struct link_reply *reply, const struct error *err) {
    struct undo_job *job = owner;
    size_t length = MIN(job->manifest.length - job->manifest_sent, WIRE_MAX_READ);
    auto_wire frames = { 0 };
    if (err) {
        undo_job_fail(job, err);
    } else if (length) {
        put_frame(&frames, WIRE_ENTRY, 0,
                  (struct wire_view){ job->manifest.data + job->manifest_sent, length });
        job->manifest_sent += length;
        send_frames(job, &frames, false);
    } else {
        ledger_read_pieces(job->call->services.ledger, &job->step, job->request.number,
                           job->last_position, on_pieces, job);
    }
}

static void ask_job(struct undo_job *job, enum wire_type type, struct wire_out *fields,
                    bool is_last) {
    struct call *call = job->call;
    int64_t wait_ms = is_last ? LONGEST_MS : FEEDING_SECONDS * 1000;
    wire_put_text(fields, TAG_JOB, call->job_id);
    wire_put_number(fields, TAG_CLOSE_STDIN, is_last);
    wire_put_number(fields, TAG_UNTIL, is_last ? UNTIL_END : UNTIL_STDIN_TAKEN);
    wire_put_number(fields, TAG_WAIT_MS, wait_ms);
    wire_put_number(fields, TAG_MAX, is_last ? WIRE_MAX_READ : 0);
    call->owns_job = !is_last;
    link_request(call->session->link, &job->step, type, fields, (double)wait_ms / 1000 + 5,
                 is_last ? on_ended : on_taken, job);
}

static void send_frames(struct undo_job *job, const struct wire_out *frames, bool is_last) {
    auto_wire fields = { 0 };
    wire_put(&fields, TAG_STDIN, frames->data, frames->length);
    ask_job(job, WIRE_JOB, &fields, is_last);
}

static void begin(struct undo_job *job) {
    struct call *call = job->call;
    auto_free char *name = xformat("(%sundo %s)", call->is_preview ? "preview of " : "",
                                   json_get_text(call->arguments, "change_id"));
    auto_wire fields = { 0 };
    struct error err;
    wire_put_number(&fields, TAG_IN_APP, roles[call->session->role].joins_processes);
    if (call->is_preview) {
        wire_put_number(&fields, TAG_PREVIEW, true);
    } else if (recording_ask(call, WIRE_UNDO, &fields, &err) < 0) {
        undo_job_fail(job, &err);
        return;
    }
    job_id_claim(call, &fields);
    wire_put_text(&fields, TAG_COMMAND, name);
    wire_put_text(&fields, TAG_PROOF, call->proof);
    wire_put_number(&fields, TAG_TIMEOUT_MS, LONGEST_MS);
    wire_put_number(&fields, TAG_FORCE, json_get_bool(call->arguments, "force"));
    wire_put_number(&fields, TAG_PARTIAL, job->request.is_partial);
    wire_put_number(&fields, TAG_SIZE, manifest_copied_bytes(job->request.manifest));
    ask_job(job, WIRE_UNDO, &fields, false);
}

void undo_job_start(struct call *call, const struct undo_job_request *request) {
    struct undo_job *job = xalloc(sizeof *job);
    *job = (struct undo_job){ .call = call, .request = *request, .last_position = -1 };
    manifest_write(request->manifest, &job->manifest);
    op_begin(&job->op, &call->step, undo_job_free);
    begin(job);
}
