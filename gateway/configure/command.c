#include "gateway/configure/command.h"

#include <string.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "base/units.h"

#define BLANKS " \t\r\n"

enum { MAX_WORDS = 256, MILLISECOND = 1000000 };

// `[ -e /ready ]` and `{ a; b; }` are shell, and not JSON.
static json_object *unwrap(json_object *given) {
    const char *text = json_as_text(given);
    json_object *parsed = NULL;
    if (text &&
        json_parse(text, strlen(text), JSON_MAX_VALUES, &parsed, &(struct error){ 0 }) == 0 &&
        (json_is_array(parsed) || json_is_object(parsed)))
        return parsed;
    json_object_put(parsed);
    return json_object_get(given);
}

// Returns where the word ends, or NULL if it needs a shell.
static const char *read_word(const char *at, struct buf *word) {
    char quote = 0;
    for (; *at && (quote || !strchr(BLANKS, *at)); at++) {
        if (!quote && strchr(";&|<>()`$", *at))
            return NULL;
        if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
            buf_add_char(word, *++at);
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? 0 : *at);
        else
            buf_add_char(word, *at);
    }
    return quote ? NULL : at;
}

static json_object *split(const char *text, struct error *err) {
    auto_json *words = json_new_array();
    text += text_starts(text, TEXT_BOM) ? strlen(TEXT_BOM) : 0;
    while (*(text += strspn(text, BLANKS))) {
        auto_buf word = { 0 };
        if (!(text = read_word(text, &word))) {
            error_format(err, ERR_INVALID,
                         "no shell reads it, but it has an open quote or one of ; & | < > ( ) $. "
                         "Write it like sh -c 'first && second'");
            return NULL;
        }
        json_push_text(words, buf_text(&word));
    }
    return TAKE(words);
}

static json_object *read_words(json_object *list, struct error *err) {
    auto_json *words = json_new_array();
    json_each (item, list)
        if (json_as_text(item) || json_object_is_type(item, json_type_int))
            json_push_text(words, json_object_get_string(item));
    if (json_length(words) && json_length(words) == json_length(list) &&
        json_length(words) <= MAX_WORDS)
        return TAKE(words);
    error_format(err, ERR_INVALID, "it must be text, or a list of 1 to %d words", MAX_WORDS);
    return NULL;
}

json_object *command_read(json_object *given, struct error *err) {
    auto_json *value = unwrap(given);
    auto_json *words =
        json_as_text(value) ? split(json_as_text(value), err) : json_object_get(value);
    return words ? read_words(words, err) : NULL;
}

static int read_test(json_object *given, json_object *check, struct error *err) {
    auto_json *value = unwrap(given);
    const char *text = json_as_text(value);
    auto_free char *word = text ? text_lower(text_tidy(text)) : NULL;
    if (text_is_one_of(word, WORDS("none", "off", "disable", "false"))) {
        json_set_words(check, "Test",
                       text_is(word, "false") ? WORDS("CMD-SHELL", text) : WORDS("NONE"));
        return 0;
    }
    if (word && *word) {
        json_set_words(check, "Test", WORDS("CMD-SHELL", text));
        return 0;
    }
    auto_json *words = read_words(value, err);
    if (!words)
        return -1;
    json_object *test = json_set_array(check, "Test");
    if (!text_is_one_of(json_as_text(json_at(words, 0)), WORDS("CMD", "CMD-SHELL", "NONE")))
        json_push_text(test, "CMD");
    json_each (item, words)
        json_push(test, json_object_get(item));
    return 0;
}

static int read_setting(const char *name, json_object *value, json_object *check,
                        struct error *err) {
    static const char *const times[][2] = { { "interval", "Interval" },
                                            { "timeout", "Timeout" },
                                            { "start_period", "StartPeriod" },
                                            { "start_interval", "StartInterval" } };
    auto_free char *text = text_tidy(json_as_text(value) ? json_as_text(value) : json_line(value));
    double seconds;
    int64_t count;
    bool is_on;
    if (text_is(name, "test"))
        return read_test(value, check, err);
    if (text_is(name, "disable")) {
        if (units_parse_switch(text, &is_on, err) < 0)
            return -1;
        if (is_on)
            json_set_words(check, "Test", WORDS("NONE"));
        return 0;
    }
    if (text_is(name, "retries")) {
        if (units_parse_count(text, 1, 100000, &count, err) < 0)
            return -1;
        json_set_int(check, "Retries", count);
        return 0;
    }
    for (size_t i = 0; i < COUNT(times); i++) {
        if (!text_is(name, times[i][0]))
            continue;
        if (units_parse_duration(text, &seconds, err) < 0)
            return -1;
        json_set_int(check, times[i][1], (int64_t)(seconds * 1000 + 0.5) * MILLISECOND);
        return 0;
    }
    return error_set(err, ERR_INVALID,
                     "it is not known; use test, interval, timeout, retries, start_period or "
                     "start_interval");
}

json_object *command_read_health_check(json_object *given, struct error *err) {
    auto_json *value = unwrap(given), *check = json_new_object();
    if (!json_is_object(value) && read_test(value, check, err) < 0)
        return NULL;
    json_each_member (member, value) {
        auto_free char *name = text_lower(text_tidy(json_member_key(member)));
        if (json_member_value(member) &&
            read_setting(name, json_member_value(member), check, err) < 0) {
            error_prefix(err, "%.40s", name);
            return NULL;
        }
    }
    if (json_first_member(check))
        return TAKE(check);
    error_format(err, ERR_INVALID, "it is empty; give a command, or fields such as interval");
    return NULL;
}
