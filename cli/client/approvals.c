// `sidebox approvals`, `approve` and `deny`.
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "cli/client/client.h"
#include "cli/client/diff.h"
#include "cli/run.h"
#include "cli/table.h"
#include "gateway/api/routes.h"

enum { LONGEST_SUBJECT = 60 };

static int ask(const struct config *config, const char *id, json_object *body,
               void (*print)(json_object *result), struct error *err) {
    auto_free char *tidy = text_tidy(id ? id : "");
    auto_free char *escaped = text_url_escape(tidy);
    auto_free char *path = xformat(ROUTE_APPROVALS "%s%s", id ? "/" : "", escaped);
    auto_client client = { 0 };
    if (id && !text_is_made_of(tidy, TEXT_ALNUM)) {
        error_format(err, ERR_INVALID,
                     "that is no ID of a request; `sidebox approvals` lists them");
        return EXIT_USAGE;
    }
    auto_json *result =
        client_open(&client, config, err) < 0 ? NULL : client_ask(&client, path, body, err);
    if (result && config->json)
        puts(json_pretty(result));
    else if (result)
        print(result);
    return result ? 0 : EXIT_FAILURE;
}

static char *shorten(const char *text) {
    auto_json *start = json_new_bytes(text, strnlen(text, LONGEST_SUBJECT));
    return xformat("%s%s", json_as_text(start), strlen(text) > LONGEST_SUBJECT ? "..." : "");
}

static void print_list(json_object *result) {
    struct table table = { 0 };
    table_add_row(&table, WORDS("ID", "EXPIRES", "KEY", "APP", "TOOL", "WHAT", "REASON"));
    json_each (approval, json_get(result, "approvals")) {
        const char *other =
            json_get_text_or(approval, "target", field(json_get(approval, "arguments"), "action"));
        auto_free char *what = shorten(
            json_get_text_or(approval, "command", json_get_text_or(approval, "path", other)));
        auto_free char *reason = shorten(field(approval, "reason"));
        auto_free char *expires = xformat("%.19sZ", field(approval, "expires"));
        table_add_row(&table, WORDS(field(approval, "id"), expires, field(approval, "key"),
                                    field(approval, "app"), field(approval, "tool"), what, reason));
    }
    table_print(&table);
    client_print_unreachable(result);
    fflush(stdout);
    if (json_length(json_get(result, "approvals")))
        fputs("This is not all that they will run: see that with `sidebox approvals ID`.\n",
              stderr);
}

// As JSON, in which nothing can hide or drive the terminal.
static void print_whole(json_object *result) {
    json_object *approval = json_get(result, "approval");
    auto_free char *head =
        xformat("%s asks to use %s on %s; the request is %s", field(approval, "key"),
                field(approval, "tool"), field(approval, "app"), field(approval, "state"));
    client_print_lines("", head);
    json_each_member (member, json_get(approval, "arguments")) {
        auto_free char *name = text_make_printable(xstrdup(json_member_key(member)));
        printf("  %s: %s\n", name, json_line(json_member_value(member)));
    }
    if (json_get_bool(approval, "live_input"))
        puts("Its input comes once it runs, and cannot be shown. Approving it allows any input.");
    diff_print(field(approval, "diff"));
}

int run_approvals(const struct config *config, char *const *words, struct error *err) {
    return ask(config, words[0], NULL, words[0] ? print_whole : print_list, err);
}

static void print_decided(json_object *result) {
    json_object *approval = json_get(result, "approval");
    const char *until = json_get_text(approval, "grant_ends");
    auto_free char *line = xformat("The call by %s on %s is %s%s%.19s%s", field(approval, "key"),
                                   field(approval, "app"), field(approval, "state"),
                                   until ? ", and that key need not ask there until " : "",
                                   until ? until : "", until ? "Z" : "");
    client_print_lines("", line);
}

static int send_decision(const struct config *config, const char *id, const char *decision,
                         struct error *err) {
    auto_json *body = json_new_object();
    json_set_text(body, "decision", decision);
    json_set_text(body, "message", config->message);
    if (config->grant > 0)
        json_set_number(body, "grant_seconds", config->grant);
    return ask(config, id, body, print_decided, err);
}

int run_approve(const struct config *config, char *const *words, struct error *err) {
    return send_decision(config, words[0], "approve", err);
}

int run_deny(const struct config *config, char *const *words, struct error *err) {
    return send_decision(config, words[0], "deny", err);
}
