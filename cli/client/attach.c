#include "cli/client/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"
#include "base/timer.h"
#include "cli/interrupt.h"
#include "cli/run.h"
#include "gateway/api/errors.h"
#include "gateway/api/routes.h"
#include "gateway/api/stream.h"
#include "net/websocket.h"

// Says on stderr why a command has not started yet, while its sandbox's image is pulled or built.

static const double ASK_EVERY = 3;
enum { MAX_STATUS = 1 << 20 };

struct patience {
    struct op op;
    struct op *step;
    const struct client *client;
    json_object *arguments;
};

static void patience_free(struct op *op) {
    struct patience *patience = CONTAINER_OF(op, struct patience, op);
    op_cancel(&patience->step);
    json_object_put(patience->arguments);
    free(patience);
}

static void ask(void *owner);

static void on_status(void *owner, const struct transfer_reply *reply, const struct error *err) {
    struct patience *patience = owner;
    auto_json *status = NULL;
    struct error ignored;
    if (!err)
        json_parse(reply->body->data, reply->body->length, JSON_MAX_VALUES, &status, &ignored);
    auto_free char *progress =
        xstrdup(json_get_text(json_at(json_get(status, "apps"), 0), "progress"));
    if (progress)
        fprintf(stderr, "sidebox: %s\n", text_make_printable(progress));
    timer_start(&patience->step, ASK_EVERY, ask, patience);
}

static void ask(void *owner) {
    struct patience *patience = owner;
    const char *body = json_line(patience->arguments);
    transfer_start(&patience->step, &(struct transfer_request){
                                        .endpoint = &patience->client->endpoint,
                                        .method = "POST",
                                        .path = ROUTE_TOOLS "sandbox_status",
                                        .headers = WORDS("Content-Type: application/json",
                                                         patience->client->authorization),
                                        .body = body,
                                        .body_length = strlen(body),
                                        .timeout = 10,
                                        .limit = MAX_STATUS,
                                        .done = on_status,
                                        .owner = patience,
                                    });
}

// Asks the gateway from time to time, until it is cancelled. `app` may be NULL; both are lent.
static void patience_start(struct op **slot, const struct client *client, const char *app) {
    struct patience *patience = xalloc(sizeof *patience);
    *patience = (struct patience){ .client = client, .arguments = json_new_object() };
    json_set_text(patience->arguments, "app", app);
    op_begin(&patience->op, slot, patience_free);
    timer_start(&patience->step, ASK_EVERY, ask, patience);
}

// The user's terminal, while a command in a sandbox has the use of it.

static struct termios original;
static bool is_raw;

// Passes every key through, Ctrl-C included. Both do nothing if stdin is not a terminal.
static void terminal_make_raw(void) {
    if (is_raw || tcgetattr(STDIN_FILENO, &original) < 0)
        return;
    struct termios raw = original;
    cfmakeraw(&raw);
    is_raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

static void terminal_restore(void) {
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &original);
    is_raw = false;
}

// Sets `rows` and `columns`, to 24 and 80 if they are not known.
static void terminal_describe(json_object *size) {
    struct winsize window = { 0 };
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) < 0)
        ioctl(STDIN_FILENO, TIOCGWINSZ, &window);
    json_set_int(size, "rows", window.ws_row ? window.ws_row : 24);
    json_set_int(size, "columns", window.ws_col ? window.ws_col : 80);
}

enum { PIECE = 256 * 1024, KILL_SECONDS = 4 };

struct attached {
    const struct client *client;
    const struct attachment *attachment;
    struct op *socket, *deadline, *patience;
    ev_io input;
    ev_async interrupted;
    ev_signal resized;
    bool is_open, has_started, input_has_ended;
    int code;
    struct error *err;
};

// Dropping the connection kills a command that still runs.
static void attach_end(struct attached *attached, int code) {
    attached->code = code;
    op_cancel(&attached->socket);
}

static void send_control(struct attached *attached, const char *type) {
    auto_json *message = json_new_object();
    json_set_text(message, "type", type);
    if (text_is(type, "resize"))
        terminal_describe(message);
    if (attached->socket)
        websocket_send_json(attached->socket, message);
}

// With the usual 64 KiB, we would wake for a fraction of each piece. Only a pipe takes this.
static void widen_pipe(int fd) {
    if (fcntl(fd, F_GETPIPE_SZ) < STREAM_FULL)
        fcntl(fd, F_SETPIPE_SZ, STREAM_FULL);
}

static void on_input(struct ev_loop *loop, ev_io *watcher, int events) {
    struct attached *attached = CONTAINER_OF(watcher, struct attached, input);
    static char message[1 + PIECE] = { STREAM_STDIN };
    ssize_t got = attached->socket ? read(watcher->fd, message + 1, PIECE) : 0;
    if (got > 0) {
        websocket_send(attached->socket, false, message, 1 + (size_t)got);
        if (attached->attachment->sent)
            attached->attachment->sent(attached->attachment->owner, (size_t)got);
    } else if (got == 0 || errno == EBADF) { // nohup leaves a stdin that cannot be read
        attached->input_has_ended = true;
        send_control(attached, "close_stdin");
    } else if (errno != EAGAIN && errno != EINTR) {
        error_format(attached->err, ERR_UNAVAILABLE, "cannot read the input: %s", strerror(errno));
        attach_end(attached, EXIT_OURS);
    }
    if (!attached->socket || attached->input_has_ended ||
        websocket_backlog(attached->socket) >= STREAM_FULL)
        ev_io_stop(loop, watcher);
}

static void read_on(void *owner) {
    struct attached *attached = owner;
    if (attached->has_started && !attached->input_has_ended)
        ev_io_start(EV_DEFAULT, &attached->input);
}

static void on_resized(struct ev_loop *loop, ev_signal *watcher, int events) {
    send_control(CONTAINER_OF(watcher, struct attached, resized), "resize");
}

static void give_up(void *owner) {
    attach_end(owner, EXIT_OURS);
}

// The first interrupt waits for the kill, so that the command is gone when we are.
static void on_interrupted(struct ev_loop *loop, ev_async *watcher, int events) {
    struct attached *attached = CONTAINER_OF(watcher, struct attached, interrupted);
    if (!attached->socket || !attached->has_started || attached->deadline ||
        websocket_backlog(attached->socket)) {
        give_up(attached);
        return;
    }
    attached->input_has_ended = true;
    ev_io_stop(loop, &attached->input);
    send_control(attached, "kill");
    timer_start(&attached->deadline, KILL_SECONDS, give_up, attached);
}

static void note_start(struct attached *attached, json_object *message) {
    attached->has_started = true;
    op_cancel(&attached->patience);
    if (attached->attachment->started)
        attached->attachment->started(attached->attachment->owner);
    json_each (warning, json_get(message, "warnings"))
        client_tell("%s", json_object_get_string(warning));
    if (json_get_bool(attached->attachment->arguments, "tty")) {
        terminal_make_raw();
        ev_signal_start(EV_DEFAULT, &attached->resized);
        send_control(attached, "resize");
    }
    read_on(attached);
}

// Only for a person, so that a script's stderr stays the command's own. A copy has no such output.
static void mention_change(json_object *result, bool is_copy) {
    json_object *change = json_get(result, "change");
    if (!change || !(isatty(STDERR_FILENO) || (is_copy && json_get(change, "unwritable"))))
        return;
    const char *reason = json_get_text(change, "reason");
    terminal_restore();
    client_tell("change %s, of %d paths%s%s. %s", field(change, "id"),
                (int)json_get_int(change, "files"), reason ? ", cannot be undone: " : "",
                reason ? reason : "", field(result, "note"));
}

int attach_exit_code(json_object *result, struct error *err) {
    bool timed_out = json_get_bool(result, "timed_out");
    if (timed_out)
        error_format(err, ERR_UNAVAILABLE,
                     "the command reached its time limit and was killed; raise it with --timeout. "
                     "A server may still finish what it was asked, so check before you repeat it");
    else if (json_get_bool(result, "disk_full"))
        error_format(err, ERR_UNAVAILABLE,
                     "the command was killed before it filled the disk; remove what it wrote");
    else if (json_get_bool(result, "oom_killed"))
        error_format(err, ERR_UNAVAILABLE,
                     "a process was killed because the sandbox ran out of memory; see the label "
                     "sandbox.memory");
    return timed_out                       ? EXIT_TIMED_OUT
           : json_get(result, "exit_code") ? (int)json_get_int(result, "exit_code")
                                           : EXIT_OURS;
}

static void note_exit(struct attached *attached, json_object *result) {
    mention_change(result, json_get(attached->attachment->arguments, "path"));
    attach_end(attached, attach_exit_code(result, attached->err));
}

static void take_control(struct attached *attached, const char *data, size_t length) {
    auto_json *message = NULL;
    struct error unreadable;
    json_parse(data, length, JSON_MAX_VALUES, &message, &unreadable);
    const char *type = json_get_text(message, "type");
    if (text_is(type, "started")) {
        note_start(attached, message);
    } else if (text_is(type, "pending")) {
        op_cancel(&attached->patience);
        client_mention_approval(json_get(message, "approval"));
    } else if (text_is(type, "exit")) {
        note_exit(attached, message);
    } else if (!type || text_is(type, "error")) {
        errors_read(message, 101, attached->err);
        attach_end(attached, EXIT_OURS);
    }
}

static void keep_alive(void *owner) {
    websocket_keep_alive(((struct attached *)owner)->socket);
}

static void take_output(struct attached *attached, bool is_stdout, const char *data,
                        size_t length) {
    const struct attachment *attachment = attached->attachment;
    if (is_stdout && attachment->output) {
        if (attachment->output(attachment->owner, data, length, attached->err) < 0)
            attach_end(attached, EXIT_OURS);
    } else if (interrupt_write_patiently(is_stdout ? STDOUT_FILENO : STDERR_FILENO, data, length,
                                         keep_alive, attached) < 0 &&
               errno != EINTR) {
        bool reader_left = errno == EPIPE;
        if (!reader_left)
            error_format(attached->err, ERR_UNAVAILABLE, "cannot write the output: %s",
                         strerror(errno));
        attach_end(attached, reader_left ? EXIT_BY_SIGNAL + SIGPIPE : EXIT_OURS);
    }
}

static void on_message(void *owner, bool is_text, const char *data, size_t length) {
    if (is_text)
        take_control(owner, data, length);
    else if (length && !interrupt_signal())
        take_output(owner, *data == STREAM_STDOUT, data + 1, length - 1);
}

static void on_opened(void *owner) {
    struct attached *attached = owner;
    attached->is_open = true;
    websocket_send_json(attached->socket, attached->attachment->arguments);
}

static void on_closed(void *owner, int status, const struct buf *body, const struct error *cause) {
    struct attached *attached = owner;
    if (attached->is_open)
        error_format(attached->err, ERR_UNAVAILABLE, "the connection to the gateway was lost%s",
                     json_get(attached->attachment->arguments, "command")
                         ? " before the command ended. `sidebox jobs` shows whether it goes on"
                         : "");
    else
        client_explain(attached->client, status, body, cause, attached->err);
}

int attach_run(const struct client *client, const struct attachment *attachment,
               struct error *err) {
    struct attached attached = { client, attachment, .input_has_ended = attachment->input < 0,
                                 .code = EXIT_OURS, .err = err };
    err->kind = ERR_NONE;

    widen_pipe(attachment->input);
    widen_pipe(STDOUT_FILENO);
    ev_io_init(&attached.input, on_input, attachment->input, EV_READ);
    ev_signal_init(&attached.resized, on_resized, SIGWINCH);
    ev_async_init(&attached.interrupted, on_interrupted);
    ev_async_start(EV_DEFAULT, &attached.interrupted);
    interrupt_catch(&attached.interrupted);
    websocket_connect(
        &attached.socket, &client->endpoint, attachment->route, WORDS(client->authorization),
        &(struct websocket_hooks){ on_opened, on_message, read_on, on_closed, &attached });
    patience_start(&attached.patience, client, json_get_text(attachment->arguments, "app"));
    while (attached.socket)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    terminal_restore();
    interrupt_release();
    ev_async_stop(EV_DEFAULT, &attached.interrupted);
    ev_signal_stop(EV_DEFAULT, &attached.resized);
    ev_io_stop(EV_DEFAULT, &attached.input);
    op_cancel(&attached.deadline);
    op_cancel(&attached.patience);
    if (!interrupt_signal())
        return attached.code;
    err->kind = ERR_NONE;
    return EXIT_BY_SIGNAL + interrupt_signal();
}

static void pass_variable(json_object *env, const char *typed) {
    const char *ours = strchr(typed, '=') ? NULL : getenv(typed);
    auto_free char *variable = ours ? xformat("%s=%s", typed, ours) : xstrdup(typed);
    if (strchr(variable, '='))
        json_push_text(env, variable);
}

void attach_add_place(json_object *arguments, const struct config *config) {
    json_set_bool(arguments, "rescue", config->rescue);
    if (config->irreversible)
        json_set_bool(arguments, "irreversible", true);
    json_set_text(arguments, "in", config->in);
    json_set_text(arguments, "reason", config->reason);
}

json_object *attach_arguments(const struct config *config, const char *app, const char *command) {
    json_object *arguments = json_new_object(), *env = json_set_array(arguments, "env");
    json_set_text(arguments, "app", app);
    json_set_text(arguments, "command", command);
    json_set_text(arguments, "cwd", config->workdir);
    json_set_text(arguments, "user", config->user);
    attach_add_place(arguments, config);
    for (size_t i = 0; i < config->env.count; i++)
        pass_variable(env, config->env.items[i]);
    if (config->timeout != 0)
        json_set_number(arguments, "timeout_seconds", MAX(config->timeout, 0));
    return arguments;
}

void attach_ask_for_terminal(json_object *arguments) {
    json_set_bool(arguments, "tty", true);
    terminal_describe(arguments);
    if (!json_get(arguments, "timeout_seconds"))
        json_set_int(arguments, "timeout_seconds", 0);
    // The user's own TERM may name a terminal that the sandbox has no description of.
    json_object *env = json_new_array();
    json_push_text(env, text_is(getenv("TERM"), "dumb") ? "TERM=dumb" : "TERM=xterm-256color");
    json_each (variable, json_get(arguments, "env"))
        json_push(env, json_object_get(variable));
    json_set(arguments, "env", env);
}
