#include "gateway/filter/mask.h"
#include "gateway/filter/secret.h"
#include "gateway/filter/spot.h"

#include <ctype.h>
#include <string.h>

#define BLANKS " \t\r\n"

enum { SHORTEST_KNOWN = 4, SHORTEST_KNOWN_LINE = 12, MAX_KNOWN = 256, LONGEST_KEY_LINES = 120 };

static void remember(struct strings *secrets, const char *start, size_t length) {
    auto_free char *secret = xstrndup(start, length);
    if (secrets && length >= SHORTEST_KNOWN && secrets->count < MAX_KNOWN &&
        !strings_have(secrets, secret))
        strings_add(secrets, secret);
    // Logs are masked a line at a time.
    for (char *rest = strchr(secret, '\n') ? secret : NULL, *line; (line = strsep(&rest, "\r\n"));)
        if (strlen(line) >= SHORTEST_KNOWN_LINE)
            remember(secrets, line, strlen(line));
}

// `found` may be NULL; otherwise it collects what was hidden.
static char *hide(const char *text, bool is_prose, struct strings *found) {
    struct buf out = { 0 };
    struct spotter spotter = spotter_for(text, is_prose);
    struct span span;
    for (const char *at = text; *at; at += span.end) {
        bool is_secret = spot_secret(&spotter, at, &span);
        buf_add(&out, at, is_secret ? span.start : span.end);
        if (is_secret) {
            remember(found, at + span.start, span.end - span.start);
            buf_add_text(&out, MASK);
        }
    }
    return buf_take(&out);
}

static char *hide_in_variable(const char *variable, struct strings *found) {
    auto_free char *name = xstrndup(variable, strcspn(variable, "="));
    const char *value = variable + strlen(name) + (strchr(variable, '=') != NULL);
    bool is_whole = secret_is(name, value);
    if (is_whole)
        remember(found, value, strlen(value));
    auto_free char *shown = is_whole ? xstrdup(MASK) : hide(value, false, found);
    return xformat("%.*s%s", (int)(value - variable), variable, shown);
}

// A password of "invalid" must not hide that word in a sentence, but only where it is a value.
static bool is_value(const struct buf *text, const char *word, size_t length) {
    int before = word > text->data ? word[-1] : ' ', after = (unsigned char)word[length];
    return (before == '=' && !isalnum(after)) ||
           (before == after && (before == '"' || before == '\''));
}

static void hide_one(const char *secret, struct buf *text) {
    const char *copied = text->data, *end = copied + text->length;
    size_t length = strlen(secret);
    bool is_word = secret_is_wordlike(secret);
    struct buf out = { 0 };
    for (const char *at = copied; (at = memmem(at, (size_t)(end - at), secret, length));
         at += length) {
        if (is_word && !is_value(text, at, length))
            continue;
        buf_add(&out, copied, (size_t)(at - copied));
        buf_add_text(&out, MASK);
        copied = at + length;
    }
    if (out.length) {
        buf_add(&out, copied, (size_t)(end - copied));
        buf_free(text);
        *text = out;
    }
}

void mask_known(const struct masker *masker, struct buf *text) {
    for (size_t i = 0; i < masker->secrets.count && text->length; i++)
        hide_one(masker->secrets.items[i], text);
}

// Takes `text`.
static char *hide_known(const struct masker *masker, char *text) {
    struct buf copy = { 0 };
    buf_add_text(&copy, text);
    free(text);
    mask_known(masker, &copy);
    return buf_take(&copy);
}

static char *join_arguments(json_object *arguments) {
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

static int longest_first(const void *a, const void *b) {
    return (int)strlen(*(char *const *)b) - (int)strlen(*(char *const *)a);
}

void masker_learn(struct masker *masker, json_object *app) {
    auto_strings found = { 0 };
    auto_buf shown = { 0 };
    json_each (variable, json_get(json_get(app, "Config"), "Env")) {
        auto_free char *masked =
            hide_in_variable(json_as_text(variable) ? json_as_text(variable) : "", &found);
        buf_join(&shown, "\n", masked);
    }
    auto_free char *command = join_arguments(json_get(app, "Args"));
    free(hide(command, false, &found));
    // A password of "postgres" must not hide the host and the user of that name.
    for (size_t i = 0; i < found.count; i++)
        if (!secret_is_wordlike(found.items[i]) || !strstr(buf_text(&shown), found.items[i]))
            strings_add(&masker->secrets, found.items[i]);
    if (masker->secrets.count)
        qsort(masker->secrets.items, masker->secrets.count, sizeof(char *), longest_first);
}

void masker_free(struct masker *masker) {
    strings_free(&masker->secrets);
}

char *mask_text(const char *text) {
    return hide(text, false, NULL);
}

char *mask_variable(const struct masker *masker, const char *name_and_value) {
    return hide_known(masker, hide_in_variable(name_and_value, NULL));
}

char *mask_command(const struct masker *masker, const char *command) {
    auto_free char *known_hidden = hide_known(masker, xstrdup(command));
    return hide(known_hidden, false, NULL);
}

char *mask_log(const struct masker *masker, const char *text) {
    auto_free char *known_hidden = hide_known(masker, xstrdup(text));
    return hide(known_hidden, true, NULL);
}

void mask_key_body(int *lines_left, char *line) {
    const char *begin = strstr(line, "-----BEGIN");
    if (strstr(line, "-----END"))
        *lines_left = 0;
    else if (begin && strstr(begin, "PRIVATE"))
        *lines_left = LONGEST_KEY_LINES;
    if (begin || *lines_left == 0)
        return;
    --*lines_left;
    char *end = strchr(line, '\0'), *body = end;
    while (body > line && strchr(TEXT_ALNUM "+/=", body[-1]))
        body--;
    // A logger may put a prefix before each line, and another thread its own lines between them.
    if (end - body >= (body == line || end[-1] == '=' ? 4 : 20))
        memcpy(body, MASK, sizeof MASK);
}

char *mask_arguments(const struct masker *masker, json_object *arguments) {
    auto_free char *line = join_arguments(arguments);
    return mask_command(masker, line);
}

bool mask_is_key_line(const char *line) {
    size_t length = strcspn(line, "\r");
    return (length == 64 || length == 70) && strspn(line, TEXT_ALNUM "+/=") == length &&
           strspn(line, "0123456789abcdef") < length;
}
