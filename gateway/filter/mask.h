// Hides passwords, tokens and keys, and keeps hosts, ports, users and database names, where the
// mistakes usually are. The caller frees every string that is returned.
//
// A secret becomes ****, or with a tag ****{3fa9c1}. A tag is a keyed hash of the secret.
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "gateway/filter/spans.h"

#define MASK "****"

// For the whole process, before any tag is made.
void mask_set_key(const char *key);

// All zeroes knows no secret, and makes no tags.
struct masker {
    struct strings secrets;
    bool has_tags; // only where whoever reads them could not test a guess with them
};

// Learns from an inspected app's variables and arguments.
void masker_learn(struct masker *masker, json_object *app);
// And from a command or its input, which its output may repeat.
void masker_learn_text(struct masker *masker, const char *text);
void masker_free(struct masker *masker);
#define auto_masker __attribute__((cleanup(masker_free))) struct masker

void mask_known(const struct masker *masker, struct buf *text); // in place, and nothing else
char *mask_variable(const struct masker *masker, const char *name_and_value);
// A command line that runs already, or an array of its arguments.
char *mask_command(const struct masker *masker, const char *command);
char *mask_arguments(const struct masker *masker, json_object *arguments);
// For prose, where "token: expired" is no secret. It never has tags.
char *mask_log(const struct masker *masker, const char *text);
// For a script that a caller gave. Nothing that a shell would run is hidden.
char *mask_script(const struct masker *masker, const char *script);

// These go by names and shapes alone.
char *mask_text(const char *text);
char *mask_prose(const char *text);
char *mask_shell(const char *script);

// In place, for a piece of output that may begin or end within a private key.
void mask_lines(struct buf *text, const struct masker *masker);

// For each line of a log in turn: hides it in place if it is within a private key. `lines_left`
// begins at 0.
void mask_key_body(int *lines_left, char *line);

// Adds a range of a text with these secrets. One that reaches out of the range is hidden whole.
void mask_add_range(struct buf *out, const char *text, const struct spans *spans, struct span range,
                    bool has_tags);

// Adds a text with its tags replaced by those of these secrets that they stand for. Returns the
// first tag that stands for none, within the text; or NULL.
const char *mask_put_back(struct buf *out, const char *text, size_t length,
                          const struct strings *secrets);
char *mask_drop_tags(const char *text); // leaves their masks
// Lends the first tag, or NULL.
const char *mask_find_tag(const char *text, size_t length);
enum { MASK_TAG_LENGTH = sizeof MASK "{3fa9c1}" - 1 };
