// `sidebox jobs`, `attach`, `kill` and `reset`.
#include <stdio.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/units.h"
#include "cli/client/attach.h"
#include "cli/client/calls.h"
#include "cli/client/procedure.h"
#include "cli/run.h"
#include "cli/table.h"
#include "gateway/call/call.h"

enum { LONGEST_COMMAND = 60, WAIT_SECONDS = 50 };
// Each read is a call in the audit log, so a job that never pauses is read less and less often.
static const double FIRST_PAUSE = 0.1, LONGEST_PAUSE = 2;

static bool is_alive(json_object *job) {
    return json_get_bool(job, "running") || json_get_bool(job, "has_children");
}

static char *describe_state(json_object *job) {
    if (json_get_bool(job, "running") || json_get_bool(job, "lost"))
        return xstrdup(json_get_bool(job, "lost") ? "lost" : "running");
    return xformat("%s (%d)%s",
                   json_get_bool(job, "timed_out") ? "timed out"
                   : json_get(job, "signal")       ? "killed"
                                                   : "exited",
                   (int)json_get_int(job, "exit_code"), is_alive(job) ? ", its processes run" : "");
}

static void add_row(struct table *table, json_object *job, bool is_whole) {
    auto_free char *state = describe_state(job), *time = xformat("%.19sZ", field(job, "time")),
                   *name = call_as_command(job), *steps = xformat("(%s)", name),
                   *command = table_shorten(json_get_text_or(job, "command", steps),
                                            is_whole ? SIZE_MAX : LONGEST_COMMAND);
    table_add_row(table, WORDS(field(job, "job_id"), field(job, "app"), field(job, "in"),
                               field(job, "key"), time, call_duration(job).text, state, command));
}

static json_object *new_request(const char *action, const char *id, const char *app) {
    json_object *arguments = json_new_object();
    json_set_text(arguments, "action", action);
    json_set_text(arguments, "job_id", id);
    json_set_text(arguments, "app", app);
    return arguments;
}

int run_jobs(const struct config *config, char *const *words, struct error *err) {
    auto_json *result =
        client_fetch_result(config, "sandbox_job", new_request("list", NULL, words[0]), err);
    if (!result || config->json) {
        client_print_result(config, result, NULL);
        return result ? 0 : EXIT_FAILURE;
    }
    struct table table = { 0 };
    int64_t finished = 0;
    table_add_row(&table, WORDS("ID", "APP", "IN", "KEY", "STARTED", "TOOK", "STATE", "COMMAND"));
    json_each (job, json_get(result, "jobs"))
        if (is_alive(job) || finished++ < config->limit)
            add_row(&table, job, config->no_trunc);
    table_print(&table);
    client_print_unreachable(result);
    if (finished > config->limit)
        client_tell("there are more finished jobs, which --limit lists");
    return 0;
}

// As with a container, the start of an ID will do. The caller frees the whole one.
static char *complete_id(const struct client *client, const char *typed, const char *app,
                         struct error *err) {
    auto_free char *start = text_lower(text_tidy(typed));
    if (strlen(start) >= JOB_ID_LENGTH)
        return TAKE(start);
    auto_json *request = new_request("list", NULL, app),
              *result = client_call(client, "sandbox_job", request, err);
    const char *id = NULL;
    int count = 0;
    json_each (job, json_get(result, "jobs")) {
        if (*start && text_starts(field(job, "job_id"), start)) {
            id = field(job, "job_id");
            count++;
        }
    }
    if (result && count != 1)
        error_format(err, ERR_NOT_FOUND,
                     "%s has an ID that begins with '%s'; `sidebox jobs` lists them",
                     count ? "more than one job" : "no job", start);
    return count == 1 ? xstrdup(id) : NULL;
}

// Moves the request's offset on, and returns how many bytes there were.
static size_t print_stream(json_object *result, json_object *request, const char *name,
                           FILE *file) {
    auto_free char *offset = xformat("%s_offset", name);
    auto_buf bytes = { 0 };
    crypto_add_decoded(&bytes, field(result, name), strlen(field(result, name)));
    int64_t missing =
        json_get_int(result, offset) - json_get_int(request, offset) - (int64_t)bytes.length;
    if (missing > 0)
        client_tell("%s of its %s are not kept", units_format_size(missing).text, name);
    // It may be an agent's job, whose output must not drive the terminal.
    client_write_content(file, buf_text(&bytes), bytes.length);
    fflush(file);
    json_set_shared(request, offset, json_get(result, offset));
    return bytes.length;
}

static int finish_procedure(json_object *result) {
    if (json_get(result, "state"))
        procedure_print_outcome(result, !json_get(result, "ready"));
    else
        puts(json_pretty(result));
    return json_get_bool(result, "rolled_back") || json_get(result, "first") ||
                   (json_get(result, "ready") && !json_get_bool(result, "ready"))
               ? EXIT_FAILURE
               : 0;
}

static int follow(struct client *client, json_object *request, struct error *err) {
    double pause = FIRST_PAUSE;
    for (bool is_first = true;; is_first = false) {
        auto_json *result = (is_first ? client_call(client, "sandbox_job", request, err)
                                      : client_poll(client, "sandbox_job", request, err));
        if (!result)
            return EXIT_OURS;
        if (!json_get(result, "stdout") && !json_get_bool(result, "running"))
            return finish_procedure(result);
        size_t got = print_stream(result, request, "stdout", stdout) +
                     print_stream(result, request, "stderr", stderr);
        if (ferror(stdout))
            return EXIT_BY_SIGNAL + SIGPIPE;
        if (json_get_bool(result, "truncated") && got)
            continue;
        if (!is_alive(result) && json_get(result, "signal") && !json_get_bool(result, "timed_out"))
            client_tell("%s ended the job, as after a kill, or a stop or restart of its app",
                        field(result, "signal"));
        if (!is_alive(result))
            return attach_exit_code(result, err);
        client_pause(pause);
        pause = got ? MIN(pause * 1.05, LONGEST_PAUSE) : FIRST_PAUSE;
    }
}

int run_attach(const struct config *config, char *const *words, struct error *err) {
    auto_client client = { 0 };
    auto_free char *id = client_open(&client, config, err) < 0
                             ? NULL
                             : complete_id(&client, words[0], words[1], err);
    auto_json *request = new_request("output", id, words[1]);
    json_set_text(request, "encoding", "base64");
    json_set_int(request, "max_output_bytes", WIRE_MAX_READ);
    json_set_int(request, "wait_seconds", WAIT_SECONDS);
    json_set_bool(request, "follow", true);
    return id ? follow(&client, request, err) : EXIT_OURS;
}

static int kill_job(const struct config *config, const struct client *client, const char *typed,
                    struct error *err) {
    auto_free char *id = complete_id(client, typed, NULL, err);
    auto_json *request = new_request("kill", id, NULL);
    json_set_text(request, "reason", config->reason);
    json_set_int(request, "max_output_bytes", 0);
    auto_json *result = id ? client_call(client, "sandbox_job", request, err) : NULL;
    if (result && is_alive(result))
        return error_set(err, ERR_UNAVAILABLE,
                         "job %s was told to end, and has not yet; `sidebox attach` waits for it",
                         id);
    client_print_lines("", result ? id : NULL);
    return result ? 0 : -1;
}

int run_kill(const struct config *config, char *const *words, struct error *err) {
    auto_client client = { 0 };
    int code = 0;
    if (client_open(&client, config, err) < 0)
        return EXIT_FAILURE;
    for (struct error failure; *words; words++) {
        if (kill_job(config, &client, *words, &failure) < 0) {
            client_tell("%s", failure.text);
            code = EXIT_FAILURE;
        }
    }
    return code;
}

static void print_reset(json_object *result) {
    client_print_lines("", field(result, "app"));
    client_print_note(result);
}

int run_reset(const struct config *config, char *const *words, struct error *err) {
    json_object *arguments = client_name_apps(config, words[0]);
    attach_add_place(arguments, config);
    return client_show(config, "sandbox_reset", arguments, print_reset, err);
}
