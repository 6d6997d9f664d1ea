#include "gateway/filter/known.h"

#include <ctype.h>
#include <string.h>

#include "gateway/filter/secret.h"
#include "gateway/filter/setting.h"
#include "gateway/filter/spot.h"
#include "gateway/filter/spot_lines.h"

// What separates the fields of a URL, a list, a command line or a piece of code.
#define SEPARATORS " \t\r\n,;&?=\"'(){}[]<>|"

enum { LONGEST_JUDGED = 16384 };

static bool is_structured(const char *value, const struct spans *marked) {
    return marked->count || strstr(value, "://") || strpbrk(value, " \n") || strchr("{[-", *value);
}

static bool is_recovery_phrase(const char *value) {
    auto_strings words = { 0 };
    if (text_is_made_of(value, "abcdefghijklmnopqrstuvwxyz "))
        strings_split(&words, value);
    return words.count >= 12;
}

// Around a secret that was spotted, the rest of its field is judged piece by piece.
static void hide_odd_fields(const char *variable, size_t start, const struct spans *marked,
                            struct spans *spans) {
    for (size_t at = start; variable[at];) {
        size_t next = spans_after(marked, at), end = at + strcspn(variable + at, SEPARATORS);
        if (next < marked->count && marked->items[next].start <= at) {
            at = marked->items[next].end;
            continue;
        }
        if (next < marked->count)
            end = MIN(end, marked->items[next].start);
        auto_free char *field = xstrndup(variable + at, end - at);
        size_t plain = setting_plain_start(field);
        spans_add(spans, at + plain, end);
        at = MAX(end, at + 1);
    }
}

void variable_find_secrets(const char *variable, struct spans *spans) {
    auto_free char *name = xstrndup(variable, strcspn(variable, "="));
    size_t length = strlen(variable), start = MIN(strlen(name) + 1, length);
    const char *value = variable + start;
    size_t user = strcspn(value, ":;|,");
    if (secret_may_hold_login(name) && value[user] && value[user] != ',' &&
        strspn(value, TEXT_DIGITS ":") < length - start)
        spans_add(spans, start + user + 1, length);
    if (secret_is(name, value) || is_recovery_phrase(value) || length - start > LONGEST_JUDGED) {
        spans_add(spans, start, length);
        return;
    }
    auto_spans marked = { 0 };
    spot_all(value, false, start, &marked);
    if (strpbrk(value, "\"'<"))
        spot_in_settings(value, start, &marked);
    spans_tidy(&marked);
    spans_each (span, &marked)
        spans_add(spans, span->start, span->end);
    if (!marked.count && setting_is_public(name, value))
        return;
    auto_spans odd = { 0 };
    hide_odd_fields(variable, start, &marked, is_structured(value, &marked) ? spans : &odd);
    if (odd.count)
        spans_add(spans, start, length);
}

#define BLANKS " \t\r\n"

enum { SHORTEST_KNOWN = 4, SHORTEST_KNOWN_LINE = 12, MAX_KNOWN = 256 };

static void remember(struct strings *secrets, const char *start, size_t length) {
    auto_free char *secret = xstrndup(start, length);
    if (length >= SHORTEST_KNOWN && secrets->count < MAX_KNOWN && !strings_have(secrets, secret))
        strings_add(secrets, secret);
    // Logs are masked a line at a time.
    for (char *rest = strchr(secret, '\n') ? secret : NULL, *line; (line = strsep(&rest, "\r\n"));)
        if (strlen(line) >= SHORTEST_KNOWN_LINE)
            remember(secrets, line, strlen(line));
}

// Takes the spans, and adds what lies between them to `shown`.
static void remember_all(struct strings *secrets, const char *text, struct spans *spans,
                         struct buf *shown) {
    size_t done = 0;
    spans_tidy(spans);
    spans_each (span, spans) {
        remember(secrets, text + span->start, span->end - span->start);
        buf_format(shown, "%.*s\n", (int)(span->start - done), text + done);
        done = span->end;
    }
    buf_format(shown, "%s\n", text + done);
    spans_free(spans);
}

char *known_join_arguments(json_object *arguments) {
    struct buf line = { 0 };
    json_each (argument, arguments) {
        const char *word = json_as_text(argument) ? json_as_text(argument) : "";
        // Quoted only so that a value with spaces is seen as one; it is for reading, not running.
        const char *quote = !strpbrk(word, BLANKS) ? "" : strchr(word, '"') ? "'" : "\"";
        size_t flag = *word == '-' && word[strspn(word, TEXT_ALNUM "_.-")] == '='
                          ? strcspn(word, "=") + 1
                          : 0;
        buf_format(&line, "%s%.*s%s%s%s", line.length ? " " : "", (int)flag, word, quote,
                   word + flag, quote);
    }
    return buf_take(&line);
}

void known_learn(struct strings *secrets, json_object *app) {
    auto_strings found = { 0 };
    auto_buf shown = { 0 };
    auto_buf unused = { 0 };
    struct spans spans = { 0 };
    json_each (item, json_get(json_get(app, "Config"), "Env")) {
        const char *variable = json_as_text(item) ? json_as_text(item) : "";
        variable_find_secrets(variable, &spans);
        remember_all(&found, variable, &spans, &shown);
    }
    auto_free char *command = known_join_arguments(json_get(app, "Args"));
    spot_all(command, false, 0, &spans);
    remember_all(&found, command, &spans, &unused);
    // A password of "postgres" must not hide the host and the user of that name.
    for (size_t i = 0; i < found.count; i++)
        if (!secret_is_wordlike(found.items[i]) || !strstr(buf_text(&shown), found.items[i]))
            strings_add(secrets, found.items[i]);
}

// A password of "invalid" must not hide that word in a sentence, but only where it is a value.
static bool is_value(const char *text, size_t length, struct span word) {
    int before = word.start ? text[word.start - 1] : ' ',
        after = word.end < length ? (unsigned char)text[word.end] : ' ';
    return (before == '=' && !isalnum(after)) ||
           (before == after && (before == '"' || before == '\''));
}

void known_find(const struct strings *secrets, const char *text, size_t length,
                struct spans *spans) {
    for (size_t i = 0; i < secrets->count && length; i++) {
        size_t size = strlen(secrets->items[i]);
        bool is_word = secret_is_wordlike(secrets->items[i]);
        for (const char *at = text;
             (at = memmem(at, length - (size_t)(at - text), secrets->items[i], size)); at += size) {
            struct span span = { (size_t)(at - text), (size_t)(at - text) + size };
            if (!is_word || is_value(text, length, span))
                spans_add(spans, span.start, span.end);
        }
    }
}
