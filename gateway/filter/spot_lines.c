#include "gateway/filter/spot_lines.h"

#include <string.h>

#include "base/text.h"
#include "gateway/filter/secret.h"
#include "gateway/filter/setting.h"
#include "gateway/filter/spot.h"

#define NAME_CHARACTERS TEXT_ALNUM "_.-"
#define QUOTES "\"'"

enum { LONGEST_LINE = 4096, MAX_WORDS = 24 };

// The runs of a line between spaces and the signs of any syntax; what is quoted counts as one.
struct words {
    struct span spans[MAX_WORDS];
    bool is_quoted[MAX_WORDS];
    size_t count;
    bool is_about_secret, may_name_secret;
};

static void split(const char *line, struct words *words) {
    static const char signs[] = " \t,;()[]{}<>=";
    for (size_t at = 0;
         line[at += strspn(line + at, " \t,;()[]{}<>=:")] && words->count < MAX_WORDS;) {
        const char *closing = strchr(QUOTES, line[at]) ? strchr(line + at + 1, line[at]) : NULL;
        size_t end = closing ? (size_t)(closing - line) : at + 1 + strcspn(line + at + 1, signs);
        // Base64 ends in signs.
        if (!closing && end - at >= 16 && strchr(" \t;<", line[end + strspn(line + end, "=")]))
            end += strspn(line + end, "=");
        words->is_quoted[words->count] = closing;
        words->spans[words->count++] = (struct span){ at + (closing != NULL), end };
        at = end + (closing != NULL);
    }
}

static char *word_at(const char *line, const struct words *words, size_t index) {
    return xstrndup(line + words->spans[index].start,
                    words->spans[index].end - words->spans[index].start);
}

// As in `requirepass x`, `define('DB_PASSWORD', 'x')`, `<secret>x</secret>` or `key="pw"
// value="x"`.
static bool names_secret(const char *line, const struct words *words, size_t name, size_t value) {
    auto_free char *name_text = word_at(line, words, name);
    if (!secret_may_be_named(name_text))
        return false;
    auto_free char *value_text = word_at(line, words, value);
    bool is_comment = strchr("#;/*", line[strspn(line, " \t")]);
    bool is_set_off = words->is_quoted[value] || line[words->spans[value].end] == '<' ||
                      (!is_comment && value == words->count - 1 &&
                       (value <= 2 || !secret_is_wordlike(value_text))) ||
                      setting_looks_chosen(value_text);
    return is_set_off && !strpbrk(name_text, "/!") && *value_text != '/' &&
           !strchr(name_text, ' ') && secret_is(name_text, value_text);
}

static bool is_secret_word(const char *line, const struct words *words, size_t index) {
    struct span span = words->spans[index];
    if (!words->may_name_secret && span.end - span.start < SETTING_SHORTEST_RANDOM)
        return false;
    auto_free char *word = word_at(line, words, index);
    auto_free char *before = index ? word_at(line, words, index - 1) : xstrdup("");
    if (index >= 2 && text_is_any_case(before, "value") &&
        names_secret(line, words, index - 2, index))
        return true;
    if (index && !text_is_any_case(word, "value") && names_secret(line, words, index - 1, index))
        return true;
    // A rule of Redis's ACL.
    if (text_starts(line, "user ") && line[words->spans[index].start - (index > 0)] == '>')
        return true;
    // What a line is about is often said well before its value.
    if (words->is_about_secret && index && setting_looks_chosen(word) && !strchr(word, '.') &&
        !secret_may_be_named(word))
        return true;
    const char *last = strrchr(word, ' ');
    if (!index || !setting_is_random(last ? last + 1 : word))
        return false;
    // Files are full of IDs and checksums, in small letters and hex.
    bool is_like_id =
        !strpbrk(word, "GHIJKLMNOPQRSTUVWXYZ") && !text_holds_one_of(line, WORDS("key", "token"));
    return !is_like_id && !setting_is_public(before, word) && !text_starts(before, "ssh-");
}

// Those of .pgpass, and the hashes of htpasswd and shadow.
static void spot_between_colons(const char *line, size_t base, struct spans *spans) {
    size_t colons = 0, first = strcspn(line, ":"), last = first, length = strlen(line);
    for (size_t i = 0; i < length && colons < 4; i++)
        if (line[i] == ':' && ++colons)
            last = i;
    if (!colons || strpbrk(line, " \t") || strstr(line, "://") ||
        strspn(line, NAME_CHARACTERS "*") < first)
        return;
    const char *second = line + first + 1;
    if (*second == '$' || text_starts(second, "{SHA}"))
        spans_add(spans, base + first + 1, base + first + 1 + strcspn(second, ":"));
    else if (colons == 4 && strspn(second, TEXT_DIGITS "*") == strcspn(second, ":") &&
             *second != ':')
        spans_add(spans, base + last + 1, base + length);
}

// As in a map of relays, each followed by user:password.
static void spot_last_login(const char *line, size_t base, struct spans *spans) {
    const char *colon = strrchr(line, ':');
    if (colon && colon > line && strpbrk(line, "@[") && !strchr(" \"'", colon[-1]) &&
        (line[0] == '[' || !strpbrk(colon, ".-")) && !strstr(line, "image") &&
        !strstr(line, "sha256:") &&
        (setting_looks_chosen(colon + 1) ||
         (line[0] == '[' && memchr(line, ' ', (size_t)(colon - line)))))
        spans_add(spans, base + (size_t)(colon + 1 - line), base + strlen(line));
}

// An unquoted value that takes up the rest of its line can hold any sign.
static void spot_rest_of_line(const char *line, size_t base, struct spans *spans) {
    size_t start = strspn(line, " \t-") + (text_starts(line, "export ") ? 7 : 0),
           end = start + spot_name_length(line + start), sign = end + strspn(line + end, " \t");
    bool has_sign = line[sign] == '=' || line[sign] == ':';
    if (end == start ||
        (!has_sign && (sign == end || line[sign] != '{' || strchr(line + sign, ' '))))
        return;
    auto_free char *name = xstrndup(line + start, end - start);
    size_t value = sign + has_sign + strspn(line + sign + has_sign, " \t");
    const char *comment = strstr(line + value, " #");
    auto_free char *text =
        xstrndup(line + value, comment ? (size_t)(comment - line) - value : strlen(line + value));
    bool is_code = strchr(QUOTES "|>", *text) || (*text == '{' && (has_sign || !text[1])) ||
                   strchr(text, '(') || strchr(";,{", text[MAX(strlen(text), 1) - 1]) ||
                   (*text == '[' && !strpbrk(text, TEXT_DIGITS));
    if (!is_code && secret_may_be_named(name) && secret_is(name, text))
        spans_add(spans, base + value, base + value + strlen(text));
}

void spot_in_settings(const char *line, size_t base, struct spans *spans) {
    if (strnlen(line, LONGEST_LINE) == LONGEST_LINE)
        return;
    struct words words = { 0 };
    words.is_about_secret =
        text_holds_one_of(line, WORDS("passw", "secret", "auth", "credential", "login",
                                      "identified", "connect", "pdo("));
    words.may_name_secret =
        words.is_about_secret || secret_may_be_named(line) || text_starts(line, "user ");
    split(line, &words);
    for (size_t i = 0; i < words.count; i++)
        if (is_secret_word(line, &words, i))
            spans_add(spans, base + words.spans[i].start, base + words.spans[i].end);
    spot_between_colons(line, base, spans);
    spot_last_login(line, base, spans);
    if (words.may_name_secret)
        spot_rest_of_line(line, base, spans);
}
