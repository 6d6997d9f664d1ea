#include "cli/client/procedure.h"

#include <stdio.h>

#include "base/text.h"
#include "cli/client/progress.h"

enum { LONGEST_PROCEDURE = 24 * 3600, SHOW_EVERY = 1 };

// A step that copies gets a bar, which ends with it.
static void print_progress(json_object *result, size_t *shown, struct progress *bar) {
    json_object *steps = json_get(result, "steps"), *told = json_get(result, "progress");
    for (; *shown < json_length(steps); ++*shown) {
        progress_end(bar, bar->drawn > 0);
        *bar = progress_start(!bar->is_shown);
        auto_free char *words = xstrdup(json_object_get_string(json_at(steps, *shown)));
        if (bar->is_shown)
            fprintf(stderr, "%s...\n", text_make_printable(words));
    }
    bar->total = json_get_int(told, "total_bytes");
    if (told)
        progress_add(bar, json_get_int(told, "bytes") - bar->done);
}

json_object *procedure_fetch_result(const struct config *config, const char *tool,
                                    json_object *arguments, struct error *err) {
    auto_json *owned = arguments;
    auto_client client = { 0 };
    if (client_open(&client, config, err) < 0)
        return NULL;
    client.extra_wait = LONGEST_PROCEDURE;
    struct progress bar = progress_start(config->quiet);
    client.answer_within = bar.is_shown ? SHOW_EVERY : 0;
    json_object *result = client_call(&client, tool, owned, err);
    client.is_polling = true;
    for (size_t shown = 0; json_get_bool(result, "running");) {
        auto_json *following = json_new_object(), *last = result;
        print_progress(last, &shown, &bar);
        json_set_text(following, "action", "output");
        json_set_shared(following, "job_id", json_get(last, "job_id"));
        json_set_int(following, "wait_seconds", SHOW_EVERY);
        if (!(result = client_call(&client, "sandbox_job", following, err)) &&
            err->kind == ERR_UNAVAILABLE)
            error_prefix(err, "job %s may be going on", field(last, "job_id"));
    }
    progress_end(&bar, result && bar.drawn > 0);
    return result;
}

void procedure_print_outcome(json_object *outcome, bool is_stop) {
    auto_buf line = { 0 };
    json_object *check = json_get(outcome, "check");
    buf_format(&line, "%s is %s", field(outcome, "app"), field(outcome, "state"));
    if (json_get(outcome, "exit_code"))
        buf_format(&line, " (exit code %d)", (int)json_get_int(outcome, "exit_code"));
    if (!is_stop)
        buf_add_text(&line, json_get_bool(outcome, "ready") ? " and ready"
                            : json_get(outcome, "ready")    ? ", and not ready"
                                                            : "");
    if (json_get(check, "http_status"))
        buf_format(&line, "; the check gave HTTP %d", (int)json_get_int(check, "http_status"));
    else if (json_get_text(check, "error"))
        buf_format(&line, "; the check gave: %s", json_get_text(check, "error"));
    client_print_lines("  | ", json_get_text(outcome, "logs"));
    client_print_lines("", json_get_text(outcome, "error"));
    client_print_lines("", line.data);
}
