// `sidebox start`, `stop`, `restart` and `signal`.
#include <stdio.h>

#include "cli/client/procedure.h"
#include "cli/run.h"

// The note on an app that is not ready is worded for a model.
static void print_outcome(json_object *result, bool is_stop) {
    procedure_print_outcome(result, is_stop);
    if (!json_get(result, "ready") || json_get_bool(result, "ready"))
        client_print_advice("", json_get_text(result, "note"));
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
    client_set_list(arguments, "undo_on_failure", &config->undo_on_failure);
    auto_json *result = procedure_fetch_result(config, "sandbox_control_app", TAKE(arguments), err);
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
