#include "cli/client/client.h"

#include <ev.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/timer.h"
#include "cli/interrupt.h"
#include "cli/wording.h"
#include "gateway/api/errors.h"
#include "gateway/api/routes.h"
#include "net/url.h"

enum { LONGEST_CALL = 600 }; // an undo can take that many seconds

enum { MAX_ANSWER = 64 << 20, LONGEST_WAIT = 120, POLLS_IN_VAIN = 60 };

int client_locate(struct client *client, const char *url, const struct config *config,
                  struct error *err) {
    *client = (struct client){ 0 };
    auto_url parsed = { 0 };
    if (!url || !url_parse(url, "http", &parsed) ||
        !text_is_one_of(parsed.scheme, WORDS("http", "https")) || parsed.has_user ||
        parsed.has_query)
        return error_set(err, ERR_INVALID, "--url must look like http://127.0.0.1:7420");
    // People paste the address that their MCP client has.
    if (text_ends(parsed.path, ROUTE_MCP))
        parsed.path[strlen(parsed.path) - strlen(ROUTE_MCP)] = '\0';
    client->url = url_base(&parsed);
    client->endpoint = (struct endpoint){ .url = client->url, .ca_file = config->gateway.tls_ca };
    return 0;
}

int client_open(struct client *client, const struct config *config, struct error *err) {
    auto_free char *key = NULL;
    if (client_locate(client, config->url, config, err) < 0 ||
        settings_read_secret("SIDEBOX_KEY", &key, err) < 0)
        return -1;
    if (!key)
        return error_set(
            err, ERR_UNAUTHORIZED,
            "set SIDEBOX_KEY to a key; the operator makes one with `sidebox key create`");
    client->authorization = xformat("Authorization: Bearer %s", key);
    return 0;
}

void client_close(struct client *client) {
    free(client->url);
    free(client->authorization);
}

void client_explain(const struct client *client, int status, const struct buf *body,
                    const struct error *cause, struct error *err) {
    if (!status) {
        error_format(
            err, ERR_UNAVAILABLE,
            "no answer from the gateway at %s: %s. Check that it runs, and --url or SIDEBOX_URL",
            client->url, cause->text);
        err->advice = cause->advice;
        return;
    }
    // It lends the error its conflicts, which are printed as the program ends.
    static json_object *refusal;
    json_drop(&refusal);
    json_parse(body->data, body->length, JSON_MAX_VALUES, &refusal, err);
    errors_read(refusal, status, err);
}

struct fetch {
    const struct client *client;
    struct buf *answer;
    struct error *err;
    int status;
};

static void on_fetched(void *owner, const struct transfer_reply *reply, const struct error *err) {
    struct fetch *fetch = owner;
    fetch->status = err ? -1 : reply->status;
    buf_add(fetch->answer, reply->body->data, reply->body->length);
    if (err)
        client_explain(fetch->client, 0, NULL, err, fetch->err);
}

int client_fetch(const struct client *client, const char *path, const char *body,
                 struct buf *answer, struct error *err) {
    struct fetch fetch = { client, answer, err, -1 };
    struct op *transfer = NULL;
    auto_free char *preference =
        client->answer_within > 0
            ? xformat("Prefer: respond-async, wait=%.0f", client->answer_within)
            : xstrdup("Prefer: respond-async");
    transfer_start(
        &transfer,
        &(struct transfer_request){
            .endpoint = &client->endpoint,
            .method = client->method ? client->method
                      : body         ? "POST"
                                     : "GET",
            .path = path,
            .headers = WORDS("Content-Type: application/json", preference, client->authorization,
                             client->is_polling ? HEADER_POLLING ": 1" : NULL),
            .body = body,
            .body_length = body ? strlen(body) : 0,
            .timeout = LONGEST_WAIT + client->extra_wait,
            .limit = MAX_ANSWER,
            .done = on_fetched,
            .owner = &fetch,
        });
    while (transfer && !interrupt_signal())
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    if (transfer)
        error_format(err, ERR_UNAVAILABLE, "interrupted");
    op_cancel(&transfer);
    return fetch.status;
}

json_object *client_ask(const struct client *client, const char *path, json_object *body,
                        struct error *err) {
    auto_buf answer = { 0 };
    json_object *result = NULL;
    int status = client_fetch(client, path, body ? json_line(body) : NULL, &answer, err);
    if (status > 0 &&
        (status / 100 != 2 || json_parse(answer.data, answer.length, MAX_ANSWER, &result, err) < 0))
        client_explain(client, status, &answer, NULL, err);
    return result;
}

void client_mention_approval(json_object *approval) {
    client_tell("this key needs approval, so the call waits. An admin can give that in the "
                "console, or with `sidebox approve %s`",
                field(approval, "id"));
}

// Takes the result that names it.
static json_object *await_approval(const struct client *client, json_object *result,
                                   struct error *err) {
    auto_json *arguments = json_new_object();
    json_set_shared(arguments, "approval_id", json_get(json_get(result, "approval"), "id"));
    json_set_int(arguments, "wait_seconds", LONGEST_WAIT / 2);
    client_mention_approval(json_get(result, "approval"));
    while (approval_is_to_come(result)) {
        json_object_put(result);
        result = client_ask(client, ROUTE_TOOLS "sandbox_approval", arguments, err);
    }
    if (!text_is(json_get_text(json_get(result, "approval"), "state"), "withdrawn"))
        return result;
    json_object_put(result);
    error_format(err, ERR_DENIED,
                 "the request for approval was withdrawn, so the call did not run");
    return NULL;
}

json_object *client_call(const struct client *client, const char *tool, json_object *arguments,
                         struct error *err) {
    auto_free char *path = xformat(ROUTE_TOOLS "%s", tool);
    json_object *result = client_ask(client, path, arguments, err);
    return approval_is_to_come(result) ? await_approval(client, result, err) : result;
}

static void on_paused(void *owner) {
}

void client_pause(double seconds) {
    struct op *timer = NULL;
    fflush(stdout);
    ev_now_update(EV_DEFAULT);
    timer_start(&timer, seconds, on_paused, NULL);
    while (timer)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
}

json_object *client_poll(struct client *client, const char *tool, json_object *arguments,
                         struct error *err) {
    client->is_polling = true;
    for (int tries = 0;; tries++) {
        json_object *result = client_call(client, tool, arguments, err);
        if (result)
            err->kind = ERR_NONE;
        if (result || tries == POLLS_IN_VAIN ||
            (err->kind != ERR_UNAVAILABLE && err->kind != ERR_APP_NOT_FOUND &&
             err->kind != ERR_AMBIGUOUS_APP))
            return result;
        if (tries == 2)
            client_tell("%s. Trying on for a minute", err->text);
        client_pause(1);
    }
}

json_object *client_name_apps(const struct config *config, const char *app) {
    json_object *arguments = json_new_object();
    json_set_text(arguments, "app", app);
    json_set_text(arguments, "project", config->project);
    return arguments;
}

void client_set_list(json_object *arguments, const char *name, const struct strings *list) {
    if (list->count)
        json_set_words(arguments, name, (const char *const *)list->items);
}

json_object *client_fetch_result(const struct config *config, const char *tool,
                                 json_object *arguments, struct error *err) {
    auto_json *owned = arguments;
    auto_client client = { 0 };
    if (client_open(&client, config, err) < 0)
        return NULL;
    client.extra_wait = LONGEST_CALL;
    return client_call(&client, tool, owned, err);
}

void client_print_result(const struct config *config, json_object *result,
                         void (*print)(json_object *result)) {
    if (result && config->json)
        puts(json_pretty(result));
    else if (result)
        print(result);
}

int client_show(const struct config *config, const char *tool, json_object *arguments,
                void (*print)(json_object *result), struct error *err) {
    auto_json *result = client_fetch_result(config, tool, arguments, err);
    client_print_result(config, result, print);
    return result ? 0 : EXIT_FAILURE;
}

void client_write_content(FILE *file, const char *data, size_t length) {
    if (!isatty(fileno(file))) {
        fwrite(data, 1, length, file);
        return;
    }
    for (const char *end = data + length, *stop; data < end; data = stop + 1) {
        for (stop = data; stop < end && *stop && *stop != '\n' && *stop != '\t';)
            stop++;
        auto_free char *piece = xstrndup(data, (size_t)(stop - data));
        fprintf(file, "%s%.*s", text_make_printable(piece), stop < end, stop);
    }
}

void client_print_content(const char *data, size_t length) {
    client_write_content(stdout, data, length);
}

void client_tell(const char *format, ...) {
    va_list values;
    va_start(values, format);
    auto_free char *text = xvformat(format, values), *worded = wording_for_person(text);
    va_end(values);
    fflush(stdout);
    fprintf(stderr, "sidebox: %s\n", text_make_printable(worded));
}

void client_print_note(json_object *result) {
    if (json_get_text(result, "note"))
        client_tell("%s", json_get_text(result, "note"));
}

void client_print_advice(const char *indent, const char *text) {
    auto_free char *worded = text ? wording_for_person(text) : NULL;
    client_print_lines(indent, worded);
}

void client_print_lines(const char *indent, const char *text) {
    auto_free char *copy = xstrdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            printf("%s%s\n", indent, text_make_printable(line));
}

void client_print_unreachable(json_object *result) {
    json_each (node, json_get(result, "unreachable")) {
        auto_free char *line =
            xformat("Node %s is missing: %s", field(node, "node"), field(node, "error"));
        client_print_lines("", line);
    }
}
