// `sidebox start`, `stop`, `restart` and `signal`.
#include <stdio.h>

#include "cli/client/client.h"
#include "cli/run.h"

enum { LONGEST_WAIT = 600 };

static void print_outcome(json_object *result, bool is_stop) {
    auto_buf line = { 0 };
    json_object *check = json_get(result, "check");
    buf_format(&line, "%s is %s", json_get_text_or(result, "app", ""),
               json_get_text_or(result, "state", ""));
    if (json_get(result, "exit_code"))
        buf_format(&line, " (exit code %d)", (int)json_get_int(result, "exit_code"));
    if (!is_stop)
        buf_add_text(&line, json_get_bool(result, "ready") ? " and ready"
                            : json_get(result, "ready")    ? ", and not ready"
                                                           : "");
    if (json_get(check, "http_status"))
        buf_format(&line, "; the check gave HTTP %d", (int)json_get_int(check, "http_status"));
    else if (json_get_text(check, "error"))
        buf_format(&line, "; the check gave: %s", json_get_text(check, "error"));
    client_print_lines("  | ", json_get_text(result, "logs"));
    client_print_lines("", json_get_text(result, "error"));
    client_print_lines("", line.data);
    // The note on an app that is not ready is worded for a model.
    if (!json_get(result, "ready") || json_get_bool(result, "ready"))
        client_print_lines("", json_get_text(result, "note"));
}

static void print_outcomes(json_object *result, bool is_stop) {
    if (json_get(result, "first"))
        print_outcome(json_get(result, "first"), is_stop);
    json_each (id, json_get(result, "undone"))
        client_print_lines("Undid ", json_as_text(id));
    print_outcome(result, is_stop);
}

static int control(const struct config *config, const char *action, char *const *words,
                   struct error *err) {
    bool is_stop = text_is(action, "stop");
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "app", words[0]);
    json_set_text(arguments, "action", action);
    json_set_text(arguments, "signal", words[1]);
    json_set_text(arguments, "check", config->check);
    if (config->wait > 0)
        json_set_number(arguments, "wait_seconds", config->wait);
    json_set_text(arguments, "reason", config->reason);
    if (config->undo_on_failure.count)
        json_set_words(arguments, "undo_on_failure",
                       (const char *const *)config->undo_on_failure.items);
    auto_client client = { 0 };
    if (client_open(&client, config, err) < 0)
        return EXIT_FAILURE;
    client.extra_wait = 2 * LONGEST_WAIT;
    auto_json *result = client_call(&client, "sandbox_control_app", arguments, err);
    if (!result)
        return EXIT_FAILURE;
    if (config->json)
        puts(json_pretty(result));
    else
        print_outcomes(result, is_stop);
    // After an undo the app may be ready, but not with the change.
    return is_stop || (json_get_bool(result, "ready") && !json_get(result, "first")) ? 0
                                                                                     : EXIT_FAILURE;
}

int run_start(const struct config *config, char *const *words, struct error *err) {
    return control(config, "start", words, err);
}

int run_stop(const struct config *config, char *const *words, struct error *err) {
    return control(config, "stop", words, err);
}

int run_restart(const struct config *config, char *const *words, struct error *err) {
    return control(config, "restart", words, err);
}

int run_signal(const struct config *config, char *const *words, struct error *err) {
    return control(config, "signal", words, err);
}
