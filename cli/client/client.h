// A gateway, as the commands that are its clients see it.
#pragma once

#include "cli/config.h"
#include "net/transfer.h"

#include <stdio.h>

struct client {
    struct endpoint endpoint;
    char *url;
    char *authorization;  // the whole header
    double answer_within; // if not 0, a procedure gives its steps after this many seconds
    bool is_polling;
    const char *method; // instead of GET, or POST for a body
    double extra_wait;  // for a call that is meant to take long
};

// Neither makes a request. Close it either way. client_locate leaves the key out.
int client_open(struct client *client, const struct config *config, struct error *err);
int client_locate(struct client *client, const char *url, const struct config *config,
                  struct error *err);
void client_close(struct client *client);
#define auto_client __attribute__((cleanup(client_close))) struct client

// Both run the loop until the answer is in. client_fetch returns its status, and POSTs if there is
// a body; client_ask gives a reference to its JSON, or NULL. client_call does that for a tool, and
// waits for an approval if the call needs one.
int client_fetch(const struct client *client, const char *path, const char *body,
                 struct buf *answer, struct error *err);
json_object *client_ask(const struct client *client, const char *path, json_object *body,
                        struct error *err);
json_object *client_call(const struct client *client, const char *tool, json_object *arguments,
                         struct error *err);

// As client_call, for a call that is repeated. It rides out a minute in which the gateway or the
// app cannot be reached.
json_object *client_poll(struct client *client, const char *tool, json_object *arguments,
                         struct error *err);
void client_pause(double seconds);

// Gives the arguments `app`, which may be NULL, and `project`.
json_object *client_name_apps(const struct config *config, const char *app);
void client_set_list(json_object *arguments, const char *name,
                     const struct strings *list); // if it has items

// The first opens a client for one call, and takes the arguments. The second prints a result,
// unless that is NULL, as JSON or with `print`. The third does both, and returns the exit code.
json_object *client_fetch_result(const struct config *config, const char *tool,
                                 json_object *arguments, struct error *err);
void client_print_result(const struct config *config, json_object *result,
                         void (*print)(json_object *result));
int client_show(const struct config *config, const char *tool, json_object *arguments,
                void (*print)(json_object *result), struct error *err);

// Says on stderr that a call waits for this approval.
void client_mention_approval(json_object *approval);

// Turns a request that failed into an error with its remedy. `status` is 0 if no answer came.
void client_explain(const struct client *client, int status, const struct buf *body,
                    const struct error *cause, struct error *err);

// Lends a field of a result, or "" if it is absent.
static inline const char *field(json_object *object, const char *key) {
    return json_get_text_or(object, key, "");
}

// Prints text that came from an app, each line after `indent`, with nothing that drives a terminal.
void client_print_lines(const char *indent, const char *text);
// The same for a gateway's note or advice, which is put in a person's words.
void client_print_advice(const char *indent, const char *text);
// Says a line on stderr, likewise.
void client_tell(const char *format, ...) PRINTF(1, 2);
// Prints a file or a log as it is; but to a terminal, with nothing that drives one.
void client_print_content(const char *data, size_t length);
void client_write_content(FILE *file, const char *data, size_t length); // likewise
// Prints a result's note to stderr.
void client_print_note(json_object *result);
// Prints a line for each node that a result lacks.
void client_print_unreachable(json_object *result);
