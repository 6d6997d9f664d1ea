#include "base/text.h"

#include <ctype.h>
#include <curl/curl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistr.h>

#define SPACES " \t\r\n"

bool text_is(const char *text, const char *other) {
    return text && other && strcmp(text, other) == 0;
}

bool text_is_any_case(const char *text, const char *other) {
    return text && other && strcasecmp(text, other) == 0;
}

bool text_starts(const char *text, const char *prefix) {
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix) {
    return text && strlen(text) >= strlen(suffix) &&
           text_is(text + strlen(text) - strlen(suffix), suffix);
}

bool text_is_one_of(const char *text, const char *const *words) {
    for (; *words; words++)
        if (text_is(text, *words))
            return true;
    return false;
}

bool text_holds_one_of(const char *text, const char *const *words) {
    for (; text && text[0] && text[1]; text++)
        for (const char *const *word = words; *word; word++)
            if ((text[0] | 32) == (*word)[0] && (text[1] | 32) == ((*word)[1] | 32) &&
                strncasecmp(text, *word, strlen(*word)) == 0)
                return true;
    return false;
}

bool text_is_made_of(const char *text, const char *characters) {
    return text && *text && !text[strspn(text, characters)];
}

bool text_is_hex(const char *text, size_t length) {
    return text_is_made_of(text, TEXT_DIGITS "abcdef") && strlen(text) == length;
}

char *text_tidy(const char *text) {
    static const char *const quotes[][2] = {
        { "\"", "\"" }, { "'", "'" }, { "“", "”" }, { "‘", "’" }
    };
    if (text_starts(text, TEXT_BOM))
        text += 3;
    const char *end = text + strlen(text);
    for (bool changed = true; changed;) {
        while (text < end && strchr(SPACES, *text))
            text++;
        while (text < end && strchr(SPACES, end[-1]))
            end--;
        changed = false;
        for (size_t i = 0; i < COUNT(quotes) && !changed; i++) {
            size_t width = strlen(quotes[i][0]);
            changed = (size_t)(end - text) >= 2 * width && text_starts(text, quotes[i][0]) &&
                      text_starts(end - width, quotes[i][1]);
            if (changed) {
                text += width;
                end -= width;
            }
        }
    }
    return xstrndup(text, (size_t)(end - text));
}

char *text_lower(char *text) {
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}

char *text_upper(char *text) {
    for (char *at = text; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return text;
}

enum { LONGEST_COMPARED = 64 };

static size_t edit_distance(const char *a, const char *b) {
    size_t row[LONGEST_COMPARED + 1], width = strnlen(b, LONGEST_COMPARED);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < LONGEST_COMPARED; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + (a[i] != b[j - 1]);
            size_t shifted = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replaced, shifted);
        }
    }
    return row[width];
}

const char *text_nearest(const char *text, const char *const *words) {
    const char *best = NULL;
    size_t best_distance = strlen(text) / 3 + 2;
    for (; *words; words++) {
        size_t distance = edit_distance(text, *words);
        if (strlen(text) >= 3 && (text_starts(*words, text) || text_starts(text, *words)))
            distance = MIN(distance, 2);
        if (distance < best_distance) {
            best = *words;
            best_distance = distance;
        }
    }
    return best;
}

char *text_url_escape(const char *text) {
    char *escaped = must(curl_easy_escape(NULL, text, 0));
    char *copy = xstrdup(escaped);
    curl_free(escaped);
    return copy;
}

void text_add_shell_word(struct buf *out, const char *word) {
    bool is_reserved = text_is_one_of(word, WORDS("case", "coproc", "do", "done", "elif", "else",
                                                  "esac", "fi", "for", "function", "if", "in",
                                                  "select", "then", "time", "until", "while"));
    if (text_is_made_of(word, TEXT_ALNUM "_-+./:,@") && !is_reserved) {
        buf_add_text(out, word);
        return;
    }
    buf_add_char(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buf_add_text(out, "'\\''");
        else
            buf_add_char(out, *word);
    }
    buf_add_char(out, '\'');
}

void strings_add(struct strings *list, const char *text) {
    list->items = must(reallocarray(list->items, list->count + 2, sizeof(char *)));
    list->items[list->count++] = xstrdup(text);
    list->items[list->count] = NULL;
}

void strings_add_all(struct strings *list, const char *const *words) {
    for (; *words; words++)
        strings_add(list, *words);
}

bool strings_have(const struct strings *list, const char *text) {
    return list->count && text_is_one_of(text, (const char *const *)list->items);
}

bool strings_match(const struct strings *patterns, const char *text) {
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], text, 0) == 0)
            return true;
    return false;
}

void strings_split(struct strings *list, const char *text) {
    auto_free char *copy = text_tidy(text);
    for (char *rest = copy, *item; (item = strsep(&rest, "," SPACES "\"'"));)
        if (*item)
            strings_add(list, item);
}

void strings_free(struct strings *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){ 0 };
}

const char *text_find_steering(const char *text, uint32_t *code, size_t *length) {
    for (; (text = strpbrk(text, "\x7F\xC2\xE2")); text++) {
        *length = (size_t)u8_mbtouc(code, (const uint8_t *)text, strnlen(text, 3));
        if ((*code >= 0x7F && *code <= 0x9F) || (*code >= 0x202A && *code <= 0x202E) ||
            (*code >= 0x2066 && *code <= 0x2069))
            return text;
    }
    return NULL;
}

char *text_make_printable(char *text) {
    uint32_t code;
    size_t length;
    for (const char *at = text; (at = text_find_steering(at, &code, &length));)
        memset(text + (at - text), ' ', length);
    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = ' ';
    return text;
}

char *text_url_unescape(const char *text) {
    int length;
    char *unescaped = must(curl_easy_unescape(NULL, text, 0, &length));
    char *copy = xstrdup(strlen(unescaped) == (size_t)length ? unescaped : "");
    curl_free(unescaped);
    return copy;
}
