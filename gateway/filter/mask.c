#include "gateway/filter/mask.h"

#include <ctype.h>
#include <string.h>

#define NAME_CHARACTERS TEXT_ALNUM "_.-"
#define BLANKS " \t\r\n"

enum { SHORTEST_KNOWN = 4, SHORTEST_KNOWN_LINE = 12, MAX_KNOWN = 256, LONGEST_LOOKED_AT = 2048 };

// The part of a text that is to be hidden, as distances from where it was looked for.
struct span {
    size_t start, end;
};

static size_t length_until(const char *text, const char *stops) {
    size_t length = 0;
    while (length < LONGEST_LOOKED_AT && text[length] && !strchr(stops, text[length]))
        length++;
    return length;
}

static bool is_secret_name(const char *name, size_t length) {
    auto_buf words = { 0 };
    buf_add_char(&words, '_');
    for (size_t i = 0; i < length; i++) {
        if (i && isupper((unsigned char)name[i]) && islower((unsigned char)name[i - 1]))
            buf_add_char(&words, '_');
        buf_add_char(
            &words,
            (char)(isalnum((unsigned char)name[i]) ? toupper((unsigned char)name[i]) : '_'));
    }
    buf_add_char(&words, '_');
    if (strstr(words.data, "WEBHOOK") && strstr(words.data, "_URL_"))
        return true;
    for (const char *const *end =
             WORDS("_FILE_", "_PATH_", "_DIR_", "_URL_", "_URI_", "_HOST_", "_PORT_", "_NAME_",
                   "_USER_", "_USERNAME_", "_DB_", "_DATABASE_", "_ENABLED_", "_METHOD_", "_TYPE_",
                   "_TTL_", "_ENDPOINT_");
         *end; end++)
        if (text_ends(words.data, *end))
            return false;
    for (const char *const *part =
             WORDS("PASSWORD", "PASSWD", "PASSPHRASE", "PASS_", "PWD_", "_PW_", "SECRET", "TOKEN_",
                   "KEY_", "_KEYS_", "CREDENTIAL", "AUTH_", "AUTHORIZATION", "_SALT_", "_COOKIE_",
                   "_SIG_", "SIGNATURE", "_PAT_", "_JWT_");
         *part; part++)
        if (strstr(words.data, *part))
            return true;
    return false;
}

// user:password@host after "://", or a token alone before the @. A password may hold @ and /.
static struct span find_in_url(const char *at) {
    size_t length = 0;
    while (length < LONGEST_LOOKED_AT && at[length] && !strchr(BLANKS "\"'<>", at[length]) &&
           !(at[length] == ':' && text_starts(at + length, "://")))
        length++;
    const char *sign = memrchr(at, '@', length);
    if (!sign)
        return (struct span){ 0 };
    size_t user = length_until(at, ":/@" BLANKS);
    if (at[user] == '@' && user >= 20)
        return (struct span){ 0, user };
    size_t colon = length_until(at, ":/" BLANKS),
           digits = at[colon] ? strspn(at + colon + 1, TEXT_DIGITS) : 0;
    bool is_port = digits && digits <= 5 && strchr("/?", at[colon + 1 + digits]);
    return at[colon] == ':' && !is_port && at + colon < sign
               ? (struct span){ colon + 1, (size_t)(sign - at) }
               : (struct span){ 0 };
}

// user:password@tcp(host), as Go's MySQL driver has it; or with a plain host and port.
static struct span find_in_dsn(const char *at) {
    size_t user = strspn(at, NAME_CHARACTERS);
    if (!user || at[user] != ':' || at[user + 1] == '/')
        return (struct span){ 0 };
    const char *sign = memrchr(at, '@', length_until(at, BLANKS "\"'"));
    bool has_host = sign && !text_starts(sign, "@sha256:") &&
                    strchr("(:/", sign[1 + strspn(sign + 1, NAME_CHARACTERS)]) &&
                    sign[1 + strspn(sign + 1, NAME_CHARACTERS)];
    return has_host ? (struct span){ user + 1, (size_t)(sign - at) } : (struct span){ 0 };
}

static struct span find_by_shape(const char *at) {
    if (text_starts(at, "-----BEGIN") && memmem(at, length_until(at, "\n"), "PRIVATE", 7)) {
        const char *end = strstr(at, "-----END");
        return (struct span){ 0, end ? (size_t)(end - at) : strlen(at) };
    }
    size_t length = strspn(at, NAME_CHARACTERS);
    if (length >= 20)
        for (const char *const *prefix =
                 WORDS("sbx_", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "sk-", "sk_live_",
                       "sk_test_", "xoxb-", "xoxp-", "AKIA", "AIza", "eyJ");
             *prefix; prefix++)
            if (text_starts(at, *prefix))
                return (struct span){ 0, length };
    size_t token = strncasecmp(at, "Bearer ", 7) == 0 ? length_until(at + 7, BLANKS "\"'") : 0;
    return token >= 12 ? (struct span){ 7, 7 + token } : (struct span){ 0 };
}

static struct span value_at(const char *at, size_t start, const char *stops) {
    const char *quote = at[start] == '"' ? "\"" : at[start] == '\'' ? "'" : "";
    start += strlen(quote);
    return (struct span){ start, start + strcspn(at + start, *quote ? quote : stops) };
}

// The programs that a text names, whose short flags take a password.
struct clients {
    bool mysql, redis, curl;
};

// A host may well be called auth or token-service.
static bool is_host_and_port(const char *at, size_t name) {
    size_t digits = at[name] == ':' ? strspn(at + name + 1, TEXT_DIGITS) : 0;
    auto_free char *host = text_lower(xstrndup(at, name));
    return digits && digits <= 5 && !isalpha((unsigned char)at[name + 1 + digits]) &&
           !strstr(host, "pass");
}

// name=value, "name": "value", --name value, and the short forms of common clients.
static struct span find_by_name(const char *at, struct clients named) {
    size_t name = strspn(at, NAME_CHARACTERS), sign = name + (at[name] == '"' || at[name] == '\'');
    if (text_starts(at, "-p") && name > 2 && named.mysql)
        return value_at(at, 2, BLANKS);
    if (text_starts(at, "-a ") && named.redis)
        return value_at(at, 3, BLANKS);
    if (text_starts(at, "-u ") || text_starts(at, "--user ")) {
        size_t colon = name + 1 + length_until(at + name + 1, ":" BLANKS);
        return at[colon] == ':' && named.curl ? value_at(at, colon + 1, BLANKS "\"'")
                                              : (struct span){ 0 };
    }
    bool is_flag = *at == '-' && at[name] == ' ' && at[name + 1] != '-';
    if (!name || name > 100 || !(is_flag || at[sign] == '=' || at[sign] == ':') ||
        !is_secret_name(at, name) || is_host_and_port(at, name))
        return (struct span){ 0 };
    size_t start = sign + 1 + strspn(at + sign + 1, " ");
    if (text_starts(at + start, "Bearer ") || text_starts(at + start, "Basic "))
        start += strcspn(at + start, " ") + 1;
    return value_at(at, start, is_flag ? BLANKS : BLANKS "&;\"'");
}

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
static char *hide(const char *text, bool by_name, struct strings *found) {
    struct buf out = { 0 };
    struct clients named = { strstr(text, "mysql") || strstr(text, "mariadb"),
                             strstr(text, "redis-cli"), strstr(text, "curl") };
    for (const char *at = text; *at;) {
        struct span span =
            at - text >= 3 && text_starts(at - 3, "://") ? find_in_url(at) : (struct span){ 0 };
        span = span.end > span.start ? span : find_by_shape(at);
        if (by_name && span.end <= span.start)
            span = find_by_name(at, named);
        if (by_name && span.end <= span.start && (at == text || strchr(BLANKS "=\"'", at[-1])))
            span = find_in_dsn(at);
        if (span.end > span.start) {
            remember(found, at + span.start, span.end - span.start);
            buf_add(&out, at, span.start);
            buf_add_text(&out, MASK);
        } else {
            span.end = MAX(strspn(at, NAME_CHARACTERS), 1);
            buf_add(&out, at, span.end);
        }
        at += span.end;
    }
    return buf_take(&out);
}

static char *hide_in_variable(const char *variable, struct strings *found) {
    size_t name = strcspn(variable, "=");
    const char *value = variable + name + (variable[name] == '=');
    bool is_directory = text_starts(variable, "PWD=") || text_starts(variable, "OLDPWD=");
    bool is_whole = *value && !is_directory && is_secret_name(variable, name);
    if (is_whole)
        remember(found, value, strlen(value));
    auto_free char *shown = is_whole ? xstrdup(MASK) : hide(value, true, found);
    return xformat("%.*s%s", (int)(value - variable), variable, shown);
}

void mask_known(const struct masker *masker, struct buf *text) {
    for (size_t i = 0; i < masker->secrets.count && text->length; i++) {
        const char *secret = masker->secrets.items[i], *rest = text->data,
                   *end = rest + text->length;
        struct buf out = { 0 };
        for (const char *match;
             (match = memmem(rest, (size_t)(end - rest), secret, strlen(secret)));
             rest = match + strlen(secret)) {
            buf_add(&out, rest, (size_t)(match - rest));
            buf_add_text(&out, MASK);
        }
        if (out.length) {
            buf_add(&out, rest, (size_t)(end - rest));
            buf_free(text);
            *text = out;
        }
    }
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
        size_t flag =
            *word == '-' && word[strspn(word, NAME_CHARACTERS)] == '=' ? strcspn(word, "=") + 1 : 0;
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
    free(hide(command, true, &found));
    // A password of "postgres" must not hide the host and the user of that name.
    for (size_t i = 0; i < found.count; i++) {
        const char *secret = found.items[i];
        bool is_plain_word =
            strlen(secret) <= 10 && (text_is_made_of(secret, "abcdefghijklmnopqrstuvwxyz") ||
                                     text_is_made_of(secret, TEXT_DIGITS));
        if (!is_plain_word || !(strstr(buf_text(&shown), secret) ||
                                text_is_one_of(secret, WORDS("true", "false", "none", "null"))))
            strings_add(&masker->secrets, secret);
    }
    if (masker->secrets.count)
        qsort(masker->secrets.items, masker->secrets.count, sizeof(char *), longest_first);
}

void masker_free(struct masker *masker) {
    strings_free(&masker->secrets);
}

char *mask_text(const char *text) {
    return hide(text, true, NULL);
}

char *mask_variable(const struct masker *masker, const char *name_and_value) {
    return hide_known(masker, hide_in_variable(name_and_value, NULL));
}

char *mask_command(const struct masker *masker, const char *command) {
    auto_free char *known_hidden = hide_known(masker, xstrdup(command));
    return hide(known_hidden, true, NULL);
}

char *mask_log(const struct masker *masker, const char *text) {
    auto_free char *known_hidden = hide_known(masker, xstrdup(text));
    return hide(known_hidden, false, NULL);
}

char *mask_arguments(const struct masker *masker, json_object *arguments) {
    auto_free char *line = join_arguments(arguments);
    return mask_command(masker, line);
}
