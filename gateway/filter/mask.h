// Hides passwords, tokens and keys, and keeps hosts, ports, users and database names, where the
// mistakes usually are. It goes by names and values, so it is a courtesy and not a guarantee.
// Pure; the caller frees every string that is returned.
#pragma once

#include "base/buf.h"
#include "base/json.h"
#include "base/text.h"

#define MASK "****"

// What is known of one app's secrets, so that they are also hidden where nothing marks them.
struct masker {
    struct strings secrets;
};

// Learns from an inspected app's variables and arguments.
void masker_learn(struct masker *masker, json_object *app);
void masker_free(struct masker *masker);
#define auto_masker __attribute__((cleanup(masker_free))) struct masker

void mask_known(const struct masker *masker, struct buf *text); // in place, and nothing else
char *mask_text(const char *text);                              // by names and shapes alone
char *mask_variable(const struct masker *masker, const char *name_and_value);
char *mask_command(const struct masker *masker, const char *command);

// For prose, where "token: expired" is no secret.
char *mask_log(const struct masker *masker, const char *text);
// For each line of a log in turn: hides it in place if it is within a private key. `lines_left`
// begins at 0.
void mask_key_body(int *lines_left, char *line);
// Whether a line looks like one of such a key. A piece of text can begin within one.
bool mask_is_key_line(const char *line);

// An array of arguments as one masked command line.
char *mask_arguments(const struct masker *masker, json_object *arguments);
