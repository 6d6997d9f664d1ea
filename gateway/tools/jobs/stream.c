// A job that is attached to a WebSocket. Output is pulled from the runner only as fast as the
// client takes it, and input is read from the client only as fast as the job does.
#include "api/stream.h"
#include "gateway/server/stream_socket.h"
#include "gateway/tools/jobs/start.h"
#include "gateway/tools/report.h"

// With several pieces asked for, the runner and the Engine work while one is being passed on.
enum { PIECE = 256 * 1024, PIECES_UNDER_WAY = 3 };
enum { WAIT_MS = 30000, MAX_INPUT_UNDER_WAY = 1 << 20 };

struct stream {
    int64_t offsets[2], ends[2];
    bool has_ended[2];
    struct op *pulls[PIECES_UNDER_WAY], *feeding;
    struct buf input; // not yet sent to the runner
    bool closes_input;
};

static void stream_clear(void *state) {
    struct stream *stream = state;
    for (size_t i = 0; i < COUNT(stream->pulls); i++)
        op_cancel(&stream->pulls[i]);
    op_cancel(&stream->feeding);
    buf_free(&stream->input);
}

static void pull(struct call *call, struct op **slot, enum wire_type type, struct wire_out *fields);
static void feed(struct call *call);

static void on_fed(void *owner, const struct link_reply *reply, const struct error *err) {
    feed(owner); // an error is a job that has closed its stdin, which is its right
}

static void feed(struct call *call) {
    struct stream *stream = call->state;
    if (!stream->feeding && (stream->input.length || stream->closes_input)) {
        auto_wire fields = { 0 };
        wire_put_text(&fields, TAG_JOB, call->job_id);
        wire_put(&fields, TAG_STDIN, stream->input.data, stream->input.length);
        wire_put_number(&fields, TAG_CLOSE_STDIN, stream->closes_input);
        wire_put_number(&fields, TAG_UNTIL, UNTIL_STDIN_TAKEN);
        wire_put_number(&fields, TAG_WAIT_MS, INT64_MAX);
        link_request(call->session->link, &stream->feeding, WIRE_JOB, &fields, 0, on_fed, call);
        buf_truncate(&stream->input, 0);
        stream->closes_input = false;
    }
    websocket_pause(call->request.channel->socket, stream->input.length >= MAX_INPUT_UNDER_WAY);
}

static void add_size(struct wire_out *fields, json_object *from) {
    wire_put_number(fields, TAG_ROWS, json_get_int(from, "rows"));
    wire_put_number(fields, TAG_COLUMNS, json_get_int(from, "columns"));
}

static void on_control(struct call *call, json_object *message) {
    struct stream *stream = call->state;
    const char *type = json_get_text(message, "type");
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_JOB, call->job_id);
    if (text_is(type, "close_stdin")) {
        stream->closes_input = true;
        feed(call);
    } else if (text_is_one_of(type, WORDS("resize", "kill"))) {
        add_size(&fields, message);
        wire_put_number(&fields, TAG_KILL, text_is(type, "kill"));
        link_tell(call->session->link, WIRE_JOB, &fields);
    }
}

static void on_message(struct call *call, bool is_text, const char *data, size_t length) {
    struct stream *stream = call->state;
    auto_json *message = NULL;
    struct error err;
    if (!is_text && length && *data == STREAM_STDIN) {
        buf_add(&stream->input, data + 1, length - 1);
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
    struct stream *stream = call->state;
    for (size_t i = 0; i < COUNT(stream->pulls); i++) {
        auto_wire fields = { 0 };
        if (!stream->pulls[i] && websocket_backlog(call->request.channel->socket) < STREAM_FULL)
            pull(call, &stream->pulls[i], WIRE_JOB, &fields);
    }
}

static void announce_start(struct call *call) {
    struct channel *channel = call->request.channel;
    auto_json *message = json_new_object();
    json_set_text(message, "type", "started");
    json_set_text(message, "job_id", call->job_id);
    websocket_send_json(channel->socket, message);
    channel->call = call;
    channel->message = on_message;
    channel->drained = pull_if_room;
}

static struct wire_view output_of(struct wire_view report, int which) {
    return wire_get(report, which ? TAG_STDERR : TAG_STDOUT);
}

static void pass_output_on(struct call *call, struct wire_view report, int which) {
    struct wire_view data = wire_get(output_of(report, which), TAG_DATA);
    if (!data.length)
        return;
    auto_buf message = { 0 };
    buf_add_char(&message, which ? STREAM_STDERR : STREAM_STDOUT);
    buf_add(&message, data.data, data.length);
    websocket_send(call->request.channel->socket, false, message.data, message.length);
}

// Returns whether the runner has more.
static bool note_output(struct stream *stream, struct wire_view report, int which) {
    struct wire_view output = output_of(report, which), data = wire_get(output, TAG_DATA);
    stream->offsets[which] += (int64_t)data.length;
    // What the job's children write after its end is not waited for.
    if (!wire_number(report, TAG_RUNNING) && !stream->has_ended[which]) {
        stream->has_ended[which] = true;
        stream->ends[which] = wire_number(output, TAG_SIZE);
    }
    return !stream->has_ended[which] || stream->offsets[which] < stream->ends[which];
}

static bool goes_on_in_order(const struct stream *stream, struct wire_view report) {
    return wire_number(output_of(report, 0), TAG_OFFSET) == stream->offsets[0] &&
           wire_number(output_of(report, 1), TAG_OFFSET) == stream->offsets[1];
}

static void stream_finish(struct call *call, struct wire_view report) {
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_JOB, call->job_id);
    wire_put_number(&fields, TAG_DETACH, true);
    link_tell(call->session->link, WIRE_JOB, &fields);
    report_state(report, call->result);
    call_succeed(call);
}

static void on_output(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (reply->is_late) {
        session_check_liveness(call->session);
        session_kill_job(call->session, call->job_id);
    } else if (err && err->kind == ERR_DISCONNECTED) {
        call_refuse(call, ERR_SANDBOX_RESTARTED,
                    "the sandbox stopped, or the link to it was lost. Job %s is not run again",
                    call->job_id);
        return;
    } else if (!err && !goes_on_in_order(call->state, reply->fields)) {
        session_kill_job(call->session, call->job_id);
        call_refuse(call, ERR_UNAVAILABLE,
                    "the sandbox sent output out of order; call sandbox_reset");
        return;
    }
    if (call_failed(call, err))
        return;
    if (!call->request.channel->call)
        announce_start(call);
    bool has_more = note_output(call->state, reply->fields, 0);
    has_more |= note_output(call->state, reply->fields, 1);
    // The next piece is asked for first, so that it is on its way while this one goes out.
    if (has_more)
        pull_if_room(call);
    pass_output_on(call, reply->fields, 0);
    pass_output_on(call, reply->fields, 1);
    if (!has_more)
        stream_finish(call, reply->fields);
}

static void pull(struct call *call, struct op **slot, enum wire_type type,
                 struct wire_out *fields) {
    wire_put_text(fields, TAG_JOB, call->job_id);
    wire_put_number(fields, TAG_UNTIL, UNTIL_OUTPUT);
    wire_put_number(fields, TAG_WAIT_MS, type == WIRE_START ? 0 : WAIT_MS);
    wire_put_number(fields, TAG_MAX, PIECE);
    link_request(call->session->link, slot, type, fields, WAIT_MS / 1000.0 + 10, on_output, call);
}

static void start_job(void *owner, struct account account, const struct error *failure) {
    struct call *call = owner;
    if (call_failed(call, failure))
        return;
    json_object *arguments = call->arguments;
    bool is_terminal = json_get_bool(arguments, "tty");
    auto_wire fields = { 0 };
    struct error err;
    if (start_write(call, account, start_time_limit(call), &fields, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    wire_put_number(&fields, TAG_LOSSLESS, true);
    wire_put_number(&fields, TAG_TERMINAL, is_terminal);
    wire_put_number(&fields, TAG_CLOSE_STDIN, !is_terminal && !json_get_bool(arguments, "stdin"));
    add_size(&fields, arguments);
    call_new_state(call, sizeof(struct stream), stream_clear);
    pull(call, &call->step, WIRE_START, &fields);
}

static void on_sandbox(void *owner, const struct error *err) {
    if (!call_failed(owner, err))
        start_find_user(owner, start_job);
}

static void stream_run(struct call *call) {
    call_need_sandbox(call, on_sandbox);
}

const struct tool tool_stream = {
    .name = "stream",
    .scope = SCOPE_WRITE,
    .arguments = ARGUMENTS(
        &argument_app, &argument_command, &argument_cwd, &argument_env, &argument_user,
        ARGUMENT("stdin", ARGUMENT_SWITCH, .help = "Keep stdin open."),
        ARGUMENT("tty", ARGUMENT_SWITCH, .help = "Run on a terminal."),
        ARGUMENT("rows", ARGUMENT_INTEGER, "Of the terminal.", 0, UINT16_MAX),
        ARGUMENT("columns", ARGUMENT_INTEGER, "Of the terminal.", 0, UINT16_MAX),
        ARGUMENT("timeout_seconds", ARGUMENT_NUMBER, "Time limit; 0 for none.", 0, 2592000),
        &argument_max_memory, &argument_max_cpu, &argument_rescue),
    .subject = "command",
    .check = start_check,
    .run = stream_run,
};
