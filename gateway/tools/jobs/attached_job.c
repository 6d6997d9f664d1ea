#include "gateway/tools/jobs/attached_job.h"

#include "gateway/activity/cast.h"
#include "gateway/api/stream.h"
#include "gateway/sandbox/report.h"
#include "gateway/sandbox/watch.h"
#include "gateway/tools/recording.h"

// With several pieces asked for, the runner and the Engine work while one is being passed on.
enum { PIECES_UNDER_WAY = 2, WAIT_MS = 30000 };

struct flow {
    int64_t offsets[2], ends[2];
    bool has_ended[2];
    struct op *pulls[PIECES_UNDER_WAY], *feeds[PIECES_UNDER_WAY];
    size_t fed[PIECES_UNDER_WAY]; // by each of those
    struct buf input;             // not yet sent to the runner
    bool closes_input, is_command;
    char *refusal;     // the last that the client was told of
    struct cast *cast; // if it has a terminal
};

static void flow_clear(void *state) {
    struct flow *flow = state;
    for (size_t i = 0; i < PIECES_UNDER_WAY; i++) {
        op_cancel(&flow->pulls[i]);
        op_cancel(&flow->feeds[i]);
    }
    buf_free(&flow->input);
    cast_free(TAKE(flow->cast));
    free(TAKE(flow->refusal));
}

static void pull(struct call *call, struct op **slot, enum wire_type type, struct wire_out *fields);
static void feed(struct call *call);
static void attached_job_fail(struct call *call, const struct link_reply *reply,
                              const struct error *err);

static void on_fed(void *owner, const struct link_reply *reply, const struct error *err) {
    // A job may close its stdin. After any other failure its input would have a hole.
    if (err && (err->kind == ERR_DISCONNECTED || err->kind == ERR_TOO_MANY))
        attached_job_fail(owner, reply, err);
    else
        feed(owner);
}

static size_t untaken(const struct flow *flow) {
    size_t bytes = 0;
    for (size_t i = 0; i < PIECES_UNDER_WAY; i++)
        bytes += flow->feeds[i] ? flow->fed[i] : 0;
    return bytes;
}

// Returns false if it must wait until the job has taken more.
static bool send_input(struct call *call, const char *data, size_t length, bool is_end) {
    struct flow *flow = call->state;
    size_t vacant = 0;
    while (vacant < PIECES_UNDER_WAY && flow->feeds[vacant])
        vacant++;
    if (vacant == PIECES_UNDER_WAY || untaken(flow) >= 2 * stream_io_window(call->stream))
        return false;
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_JOB, call->job_id);
    wire_put_number(&fields, TAG_CLOSE_STDIN, is_end);
    wire_put_number(&fields, TAG_UNTIL, UNTIL_STDIN_TAKEN);
    wire_put_number(&fields, TAG_WAIT_MS, INT64_MAX);
    wire_put(&fields, TAG_STDIN, data, length);
    link_request(call->session->link, &flow->feeds[vacant], WIRE_JOB, &fields, 0, on_fed, call);
    flow->fed[vacant] = length;
    return true;
}

static void feed(struct call *call) {
    struct flow *flow = call->state;
    if (flow->input.length && send_input(call, flow->input.data, flow->input.length, false))
        buf_consume(&flow->input, flow->input.length);
    // The end goes only once all else is known to have arrived.
    if (flow->closes_input && !flow->input.length && !untaken(flow) &&
        send_input(call, NULL, 0, true))
        flow->closes_input = call->stream->awaits_input = false;
    websocket_pause(call->stream->socket, flow->input.length >= stream_io_window(call->stream));
}

void attached_job_write_size(struct wire_out *fields, json_object *from) {
    wire_put_number(fields, TAG_ROWS, json_get_int(from, "rows"));
    wire_put_number(fields, TAG_COLUMNS, json_get_int(from, "columns"));
}

static void on_control(struct call *call, json_object *message) {
    struct flow *flow = call->state;
    const char *type = json_get_text(message, "type");
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_JOB, call->job_id);
    if (text_is(type, "close_stdin")) {
        flow->closes_input = true;
        feed(call);
    } else if (text_is_one_of(type, WORDS("resize", "kill"))) {
        attached_job_write_size(&fields, message);
        if (text_is(type, "resize"))
            cast_add_resize(flow->cast, json_get_int(message, "columns"),
                            json_get_int(message, "rows"));
        wire_put_number(&fields, TAG_KILL, text_is(type, "kill"));
        link_tell(call->session->link, WIRE_JOB, &fields);
    }
}

static void on_message(struct call *call, bool is_text, const char *data, size_t length) {
    struct flow *flow = call->state;
    auto_json *message = NULL;
    struct error err;
    if (!is_text && length && *data == STREAM_STDIN) {
        // What is typed on a terminal may be a password.
        if (flow->is_command && !flow->cast)
            excerpt_add(&call->stdin_excerpt, data + 1, length - 1);
        if (length > 1 && (flow->input.length || !send_input(call, data + 1, length - 1, false)))
            buf_add(&flow->input, data + 1, length - 1);
        feed(call);
    } else if (is_text && json_parse(data, length, 100, &message, &err) == 0) {
        on_control(call, message);
    } else {
        session_kill_job(call->session, call->job_id);
        call_refuse(call, ERR_INVALID,
                    "a message must be JSON, or binary with a first byte of 0; the job was killed");
    }
}

static void pull_if_room(struct call *call) {
    struct flow *flow = call->state;
    for (size_t i = 0; i < COUNT(flow->pulls); i++) {
        auto_wire fields = { 0 };
        if (!flow->pulls[i] &&
            websocket_backlog(call->stream->socket) < stream_io_window(call->stream))
            pull(call, &flow->pulls[i], WIRE_JOB, &fields);
    }
}

static void announce_start(struct call *call) {
    struct stream_io *io = call->stream;
    auto_json *message = json_new_object();
    json_set_text(message, "type", "started");
    json_set_text(message, "job_id", call->job_id);
    json_set_shared(message, "warnings", json_get(call->result, "warnings"));
    websocket_send_json(io->socket, message);
    io->call = call;
    io->message = on_message;
    io->drained = pull_if_room;
}

static struct wire_view output_of(struct wire_view report, int which) {
    return wire_get(report, which ? TAG_STDERR : TAG_STDOUT);
}

static void pass_output_on(struct call *call, struct wire_view report, int which) {
    struct wire_view data = wire_get(output_of(report, which), TAG_DATA);
    struct flow *flow = call->state;
    if (!data.length)
        return;
    if (flow->is_command)
        excerpt_add(&call->output, data.data, data.length);
    cast_add_output(flow->cast, data.data, data.length);
    websocket_send_marked(call->stream->socket, which ? STREAM_STDERR : STREAM_STDOUT, data.data,
                          data.length);
}

static void pass_refusal_on(struct call *call, struct wire_view report) {
    struct flow *flow = call->state;
    auto_free char *refusal = flow->is_command ? recording_explain_refusal(call, report) : NULL;
    if (!refusal || text_is(refusal, flow->refusal))
        return;
    auto_free char *line = xformat("sidebox: %s%s", refusal, flow->cast ? "\r\n" : "\n");
    cast_add_output(flow->cast, line, strlen(line));
    websocket_send_marked(call->stream->socket, STREAM_STDERR, line, strlen(line));
    xreplace(&flow->refusal, TAKE(refusal));
}

// Returns whether the runner has more.
static bool note_output(struct flow *flow, struct wire_view report, int which) {
    struct wire_view output = output_of(report, which), data = wire_get(output, TAG_DATA);
    flow->offsets[which] += (int64_t)data.length;
    // What the job's children write after its end is not waited for.
    if (!wire_number(report, TAG_RUNNING) && !flow->has_ended[which]) {
        flow->has_ended[which] = true;
        flow->ends[which] = wire_number(output, TAG_SIZE);
    }
    return !flow->has_ended[which] || flow->offsets[which] < flow->ends[which];
}

static bool goes_on_in_order(const struct flow *flow, struct wire_view report) {
    return wire_number(output_of(report, 0), TAG_OFFSET) == flow->offsets[0] &&
           wire_number(output_of(report, 1), TAG_OFFSET) == flow->offsets[1];
}

// Between the job's end and the call's.
static void ignore_message(struct call *call, bool is_text, const char *data, size_t length) {
}

static void ignore_room(struct call *call) {
}

static void attached_job_finish(struct call *call, struct wire_view report) {
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_JOB, call->job_id);
    wire_put_number(&fields, TAG_DETACH, true);
    link_tell(call->session->link, WIRE_JOB, &fields);
    report_state(report, call->result);
    job_note_report(call->job, report);
    if (wire_number(report, TAG_HAS_CHILDREN))
        watch_begin(call->session);
    call->stream->message = ignore_message;
    call->stream->drained = ignore_room;
    flow_clear(call->state);
    recording_report(call, report, call_succeed);
}

// With no reader the job's input and output are lost, so it must not go on.
static void attached_job_fail(struct call *call, const struct link_reply *reply,
                              const struct error *err) {
    session_kill_job(call->session, call->job_id);
    if (err->kind == ERR_DISCONNECTED && !reply->is_late)
        call_refuse(call, ERR_SANDBOX_RESTARTED,
                    "the sandbox stopped, or the link to it was lost. Job %s is ended, and is not "
                    "run again",
                    call->job_id);
    else
        call_fail(call, err);
}

static void on_output(void *owner, const struct link_reply *reply, const struct error *err) {
    static const struct error disorder = {
        ERR_UNAVAILABLE, "the sandbox sent output out of order; call sandbox_reset"
    };
    struct call *call = owner;
    if (err && err->kind != ERR_DISCONNECTED && !call->stream->call)
        job_note_refusal(call->job);
    if (err || !goes_on_in_order(call->state, reply->fields)) {
        attached_job_fail(call, reply, err ? err : &disorder);
        return;
    }
    if (!call->stream->call)
        announce_start(call);
    bool has_more = note_output(call->state, reply->fields, 0);
    has_more |= note_output(call->state, reply->fields, 1);
    // The next piece is asked for first, so that it is on its way while this one goes out.
    if (has_more)
        pull_if_room(call);
    pass_output_on(call, reply->fields, 0);
    pass_output_on(call, reply->fields, 1);
    pass_refusal_on(call, reply->fields);
    if (!has_more)
        attached_job_finish(call, reply->fields);
}

static void pull(struct call *call, struct op **slot, enum wire_type type,
                 struct wire_out *fields) {
    wire_put_text(fields, TAG_JOB, call->job_id);
    wire_put_number(fields, TAG_UNTIL, UNTIL_OUTPUT);
    wire_put_number(fields, TAG_WAIT_MS, type == WIRE_JOB ? WAIT_MS : 0);
    wire_put_number(fields, TAG_MAX, (int64_t)stream_io_window(call->stream) / 2);
    link_request(call->session->link, slot, type, fields, WAIT_MS / 1000.0 + 10, on_output, call);
}

void attached_job_start(struct call *call, enum wire_type type, struct wire_out *fields) {
    wire_put_number(fields, TAG_LOSSLESS, true);
    call->stream->awaits_input = !wire_number(wire_written(fields), TAG_CLOSE_STDIN);
    struct flow *flow = call_new_state(call, sizeof *flow, flow_clear);
    flow->is_command = type == WIRE_START;
    if (json_get_bool(call->arguments, "tty"))
        flow->cast =
            cast_new(call->services.activity, call->caller->key, call->id,
                     call->session->blueprint->configured, json_get_int(call->arguments, "columns"),
                     json_get_int(call->arguments, "rows"));
    if (type == WIRE_START || type == WIRE_FORWARD)
        watch_when_lasting(call->session, &call->timer);
    pull(call, &call->step, type, fields);
}
