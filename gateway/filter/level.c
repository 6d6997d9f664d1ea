#include "gateway/filter/level.h"

#include <ctype.h>
#include <string.h>

#include "base/json.h"
#include "base/pattern.h"
#include "base/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { LONGEST_JSON = 16384, LONGEST_PREFIX = 120, PREFIX_WORDS = 8, LONGEST_READ = 400 };

static const char *const level_keys[] = { "level_name", "levelname", "level",    "lvl",
                                          "severity",   "log.level", "loglevel", "LogLevel",
                                          "Level",      "@level",    "@l",       "error_severity",
                                          "s",          NULL };

static enum level level_named(const char *name, size_t length) {
    auto_free char *word = text_lower(xstrndup(name, MIN(length, 16)));
    if (text_is_one_of(word, WORDS("fatal", "ftl", "panic", "dpanic", "pnc", "emerg", "emergency",
                                   "alert", "crit", "critical", "crt", "f")))
        return LEVEL_FATAL;
    if (text_is_one_of(word, WORDS("error", "err", "erro", "eror", "fail", "severe", "e")))
        return LEVEL_ERROR;
    return text_is_one_of(word, WORDS("warning", "warn", "wrn", "notice", "note", "information",
                                      "info", "inf", "debug", "dbug", "dbg", "trace", "trce", "trc",
                                      "verbose", "vrb", "fine", "w", "i", "d"))
               ? LEVEL_HARMLESS
               : LEVEL_UNMARKED;
}

// Syslog counts down from 7, pino up in tens, and Monolog in hundreds.
static enum level level_numbered(int64_t number) {
    int64_t error = number <= 7    ? -3
                    : number < 100 ? 50
                                   : 400,
            rank = number <= 7 ? -number : number;
    return rank < error ? LEVEL_HARMLESS : rank == error ? LEVEL_ERROR : LEVEL_FATAL;
}

// A long line may have been shortened.
static enum level level_in_cut_json(const char *line) {
    static struct pattern field = { "\"(level|severity)\": ?\"?([[:alnum:]]+)", .any_case = true };
    auto_free char *name = pattern_part(&field, line, 2);
    return !name                           ? LEVEL_UNMARKED
           : isdigit((unsigned char)*name) ? level_numbered(strtoll(name, NULL, 10))
                                           : level_named(name, strlen(name));
}

static enum level level_in_json(const char *line) {
    auto_json *record = NULL;
    size_t length = strnlen(line, LONGEST_JSON);
    if (json_parse(line, length, 1000, &record, &(struct error){ 0 }) < 0)
        return level_in_cut_json(line);
    for (const char *const *key = level_keys; *key; key++) {
        const char *name = json_get_text(record, *key);
        if (name)
            return level_named(name, strlen(name));
        if (json_object_is_type(json_get(record, *key), json_type_int) && (*key)[1])
            return level_numbered(json_get_int(record, *key));
    }
    return LEVEL_UNMARKED;
}

// As in [error], [core:error], "fail:" at the start, between tabs, level=error, or ERROR.
static bool is_set_off(const char *line, const char *word, size_t length) {
    int before = word > line ? (unsigned char)word[-1] : '\t', after = (unsigned char)word[length];
    size_t distance = (size_t)(word - line) - (before == '"');
    for (const char *const *key = WORDS("level=", "lvl=", "severity="); *key; key++)
        if (distance >= strlen(*key) && text_starts(line + distance - strlen(*key), *key))
            return true;
    if (length == 1)
        return isupper((unsigned char)*word) && word == line &&
               (after == ',' || strspn(word + 1, TEXT_DIGITS) == 4);
    return (strchr("[:<", before) && after && strchr("]>", after)) ||
           (before == '\t' && (after == ':' || after == '\t')) ||
           (strcspn(word, "abcdefghijklmnopqrstuvwxyz") >= length && !strchr("_/-", before) &&
            !strchr("_/=", after ? after : ' '));
}

static enum level level_in_prefix(const char *line) {
    const char *word = line;
    for (int count = 0; count < PREFIX_WORDS; count++) {
        word += strcspn(word, LETTERS);
        size_t length = strspn(word, LETTERS);
        if (!length || word - line > LONGEST_PREFIX)
            break;
        if (is_set_off(line, word, length) && level_named(word, length))
            return level_named(word, length);
        word += length;
    }
    return LEVEL_UNMARKED;
}

// As in "caller=a/b/c.go:1 level=info", or "2026-01-31T12:00:00Z info: ".
static enum level level_after_fields(const char *line) {
    static struct pattern marked = {
        "^([^\"]* (level|lvl|severity)=\"?|[][0-9TZ:.,/+ -]+ )([[:alpha:]]{3,})([\" :]|$)"
    };
    if (!strstr(line, "l=") && !strstr(line, "y=") && !strstr(line, ": "))
        return LEVEL_UNMARKED;
    auto_free char *name = pattern_part(&marked, line, 3),
                   *key = name ? pattern_part(&marked, line, 2) : NULL,
                   *end = name ? pattern_part(&marked, line, 4) : NULL;
    return key || text_is(end, ":") ? level_named(name, strlen(name)) : LEVEL_UNMARKED;
}

enum level level_of(const char *line) {
    if (*line == '{')
        return level_in_json(line);
    enum level level = level_in_prefix(line);
    return level ? level : level_after_fields(line);
}

#define WORD(alternatives) "(^|[^[:alnum:]_/.-])(" alternatives ")([^[:alnum:]_=/-]|$)"

static bool words_tell_of_failure(const char *line) {
    static struct pattern failure = {
        WORD("error|fatal|panic|emerg|alert|crit|critical|exception|denied|refused|failed|"
             "cannot|could not|unable to|timed out|too many|no space left|out of "
             "memory|segmentation fault|read-only file system|bad address"),
        .any_case = true
    };
    // Such as ValueError and ECONNREFUSED.
    static struct pattern code = {
        "[a-z](Error|Exception)(:|$)|(^|[ :(])E(CONN[A-Z]+|NOSPC|MFILE|ACCES|NOTFOUND|AI_AGAIN)"
    };
    static struct pattern harmless = {
        WORD("warn|warning|notice|debug|(0|no) (errors?|failed)") "|\"(error|err)\": "
                                                                  "?(null|false|\"\")",
        .any_case = true
    };
    // The lines of a stack trace are indented.
    return !isspace((unsigned char)*line) &&
           (pattern_is_in(&failure, line) || pattern_is_in(&code, line)) &&
           !pattern_is_in(&harmless, line);
}

bool level_is_error(const char *line) {
    static struct pattern server_error = { "HTTP/[0-9.]+\" 5[0-9][0-9] " };
    auto_free char *start = xstrndup(line, strnlen(line, LONGEST_READ));
    enum level level = level_of(line);
    // An access log has one level for every status.
    return level >= LEVEL_ERROR || pattern_is_in(&server_error, start) ||
           (!level && words_tell_of_failure(start));
}
