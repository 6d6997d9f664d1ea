// Strings, and lists of them. The predicates accept NULL as the text, which matches nothing.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buf.h"

// A NULL-terminated array of the given strings, for the functions below that take one.
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

bool text_is(const char *text, const char *other);
bool text_is_any_case(const char *text, const char *other);
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);
bool text_is_one_of(const char *text, const char *const *words);
// In any case. The words are in small letters, and have at least two.
bool text_holds_one_of(const char *text, const char *const *words);
bool text_is_made_of(const char *text, const char *characters); // false for ""
bool text_is_hex(const char *text, size_t length);

#define TEXT_BOM "\xEF\xBB\xBF"
#define TEXT_DIGITS "0123456789"
#define TEXT_ALNUM TEXT_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// A copy without what typing and saving add: a BOM, outer spaces and line ends, and outer quotes.
char *text_tidy(const char *text);

// Both change the text in place and return it.
char *text_lower(char *text);
char *text_upper(char *text);

// Likewise. Replaces control characters with spaces, so that the text cannot drive a terminal.
char *text_make_printable(char *text);
// Finds the next character past the ASCII controls that could drive one: DEL, a C1 control, or one
// that turns the direction of writing round. Gives its place, code point and length; or NULL.
const char *text_find_steering(const char *text, uint32_t *code, size_t *length);

// Lends the word that `text` is most likely a typo of, or NULL if none is near.
const char *text_nearest(const char *text, const char *const *words);

// A copy that is safe as one segment or query value of a URL.
char *text_url_escape(const char *text);
// And the other way round. It gives "" for text that would hold a NUL.
char *text_url_unescape(const char *text);

// Adds `word` so that a POSIX shell reads it as one word, unchanged.
void text_add_shell_word(struct buf *out, const char *word);

// An owned list of owned strings. All zeroes is an empty one; `items` ends with a NULL otherwise.
struct strings {
    char **items;
    size_t count;
};

void strings_add(struct strings *list, const char *text);
void strings_add_all(struct strings *list, const char *const *words); // NULL-terminated
bool strings_have(const struct strings *list, const char *text);
// Whether any of them, taken as a shell pattern such as shop-*, matches the text.
bool strings_match(const struct strings *patterns, const char *text);

// Adds the tidied items of a list that is separated by commas or spaces.
void strings_split(struct strings *list, const char *text);

void strings_free(struct strings *list);
#define auto_strings __attribute__((cleanup(strings_free))) struct strings
