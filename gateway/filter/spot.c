#include "gateway/filter/spot.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "gateway/filter/secret.h"

#define BLANKS " \t\r\n"
#define QUOTES "\"'"

// They keep the work in proportion to the text, whatever it holds.
enum { LONGEST_LOOKED_AT = 512, LONGEST_NAME = 100 };
enum { LONGEST_KEY_LINES = 120 };

// Each finder looks at the word or sign at `at`, and gives the secret that it begins, from there.
struct spotter {
    const char *text;
    bool is_prose;
    // The programs that it names, whose short flags take a password.
    bool names_mysql, names_redis, names_sshpass, names_sqlcmd;
    bool names_sql_user;
};

static const struct span nothing = { 0 };

// Not by strspn, which would build a table for each word of a file.
size_t spot_name_length(const char *at) {
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_' || at[length] == '.' ||
           at[length] == '-')
        length++;
    return length;
}

static size_t length_until(const char *text, const char *stops) {
    size_t length = 0;
    while (length < LONGEST_LOOKED_AT && text[length] && !strchr(stops, text[length]))
        length++;
    return length;
}

static size_t url_length(const char *at) {
    size_t length = 0;
    while (length < LONGEST_LOOKED_AT && at[length] && !strchr(BLANKS QUOTES "<>", at[length]) &&
           !text_starts(at + length, "://") && !text_starts(at + length, ":\\/"))
        length++;
    return length;
}

// user:password@host, or a token alone before the @. A password may hold @ and /.
static struct span find_login(const char *at, size_t length) {
    const char *sign = memrchr(at, '@', length);
    if (!sign)
        return nothing;
    size_t user = length_until(at, ":/@" BLANKS);
    if (at[user] == '@' && user >= 20)
        return (struct span){ 0, user };
    size_t colon = length_until(at, ":/" BLANKS),
           digits = at[colon] ? strspn(at + colon + 1, TEXT_DIGITS) : 0;
    bool is_port = digits && digits <= 5 && strchr("/?\\", at[colon + 1 + digits]);
    return at[colon] == ':' && !is_port && at + colon < sign
               ? (struct span){ colon + 1, (size_t)(sign - at) }
               : nothing;
}

// Whoever knows a webhook's URL can post to it. Its secret is the long part of its path.
static struct span find_webhook(const char *at, size_t length) {
    auto_free char *url = xstrndup(at, MIN(length, length_until(at, "?#")));
    char *hook = text_starts(url, "api.telegram.org") ? url : strcasestr(url, "hook"),
         *rest = hook ? strchr(hook, '/') : NULL;
    for (char *part; (part = strsep(&rest, "/\\"));)
        if (strlen(part) >= 16 && secret_is_jumbled(part))
            return (struct span){ (size_t)(part - url), MIN(length, length_until(at, "?#")) };
    return nothing;
}

static struct span find_in_url(const struct spotter *spotter, const char *at) {
    size_t before = (size_t)(at - spotter->text);
    // JSON may escape the slashes.
    if (before < 3 || at[-1] != '/' ||
        (!text_starts(at - 3, "://") && !(before >= 5 && text_starts(at - 5, ":\\/\\/"))))
        return nothing;
    struct span login = find_login(at, url_length(at));
    return login.end ? login : find_webhook(at, url_length(at));
}

// user:password@tcp(host), as Go's MySQL driver has it; or with a plain host and port.
static struct span find_in_dsn(const struct spotter *spotter, const char *at) {
    size_t user = spot_name_length(at);
    if (!user || at[user] != ':' || strchr("/\\", at[user + 1]) ||
        (at > spotter->text && !strchr(BLANKS QUOTES "=", at[-1])))
        return nothing;
    const char *sign = memrchr(at, '@', length_until(at, BLANKS QUOTES));
    const char *after_host = sign ? sign + 1 + spot_name_length(sign + 1) : "";
    bool has_host = *after_host && strchr("(:/", *after_host) && !text_starts(sign, "@sha256:");
    return has_host ? (struct span){ user + 1, (size_t)(sign - at) } : nothing;
}

static struct span find_by_shape(const struct spotter *spotter, const char *at) {
    if (*at == '-' && text_starts(at, "-----BEGIN") &&
        memmem(at, length_until(at + 5, "-\n") + 5, "PRIVATE", 7)) {
        const char *end = strstr(at, "-----END");
        size_t head = 5 + length_until(at + 5, "-\n");
        return (struct span){ head + strspn(at + head, "-"),
                              end ? (size_t)(end - at) : strlen(at) };
    }
    size_t length = spot_name_length(at);
    if (length >= 20)
        for (const char *const *prefix =
                 WORDS("sbx_", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "sk-", "sk_live_",
                       "sk_test_", "xoxb-", "xoxp-", "AKIA", "AIza", "eyJ", "hvs.", "SG.");
             *prefix; prefix++)
            if (text_starts(at, *prefix))
                return (struct span){ 0, length };
    size_t token =
        length == 6 && strncasecmp(at, "Bearer ", 7) == 0 ? length_until(at + 7, BLANKS QUOTES) : 0;
    return token >= 16 ? (struct span){ 7, 7 + token } : nothing;
}

// A quote may be escaped: in JSON within JSON, or in a shell's word that is itself in quotes.
static size_t quote_length(const char *at) {
    size_t escape = *at == '\\';
    if (*at == '\'' && (text_starts(at, "'\\''") || text_starts(at, "'\"'\"'")))
        return at[1] == '"' ? 5 : 4;
    return at[escape] && strchr(QUOTES, at[escape]) ? escape + 1 : 0;
}

static struct span value_at(const char *at, size_t start, const char *stops) {
    size_t quote = quote_length(at + start);
    const char closing[] = { at[start], '\n', '\0' };
    return (struct span){ start + quote,
                          start + quote + strcspn(at + start + quote, quote ? closing : stops) };
}

static struct span find_by_short_flag(const struct spotter *spotter, const char *at) {
    if (*at != '-')
        return nothing;
    size_t flag = spot_name_length(at);
    if (spotter->names_mysql && text_starts(at, "-p") && flag > 2)
        return value_at(at, 2, BLANKS);
    if (spotter->names_sshpass && text_starts(at, "-p") && at - spotter->text >= 8 &&
        text_starts(at - 8, "sshpass "))
        return value_at(at, 2 + (at[2] == ' '), BLANKS);
    if (spotter->names_sqlcmd && text_starts(at, "-P "))
        return value_at(at, 3, BLANKS);
    if (spotter->names_redis && text_starts(at, "-a "))
        return value_at(at, 3, BLANKS);
    if (!(text_starts(at, "-u ") || text_starts(at, "--user ")) ||
        strchr("$" TEXT_DIGITS, at[flag + 1]))
        return nothing;
    size_t colon = flag + 1 + length_until(at + flag + 1, ":" BLANKS);
    return at[colon] == ':' ? value_at(at, colon + 1, BLANKS QUOTES) : nothing;
}

// A host may well be called auth or token-service.
static bool is_host_and_port(const char *at, size_t name) {
    size_t digits = at[name] == ':' ? strspn(at + name + 1, TEXT_DIGITS) : 0;
    auto_free char *host = text_lower(xstrndup(at, name));
    return digits && digits <= 5 && !isalpha((unsigned char)at[name + 1 + digits]) &&
           !strstr(host, "pass");
}

// Finds the value in name=value, "name": "value", conf['name'] = 'value' or --name value.
static struct span value_of(const char *at, size_t name) {
    if (*at == '-' && at[name] == ' ')
        return at[name + 1] == '-' ? nothing : value_at(at, name + 1, BLANKS);
    size_t sign = name + quote_length(at + name);
    sign += at[sign] == ']';
    sign += at[sign] == ' ' && at[sign + 1] == '=';
    if ((at[sign] != '=' && at[sign] != ':') || is_host_and_port(at, name))
        return nothing;
    size_t start = sign + 1 + (at[sign] == '=' && at[sign + 1] == '>');
    // In "password= host=db" it is empty.
    if (at[sign] == ':' || sign > name || (at[start] == ' ' && quote_length(at + start + 1)))
        start += strspn(at + start, " ");
    bool is_in_json = at[sign] == ':' && sign > name;
    return value_at(at, start, is_in_json ? BLANKS QUOTES ",}" : BLANKS QUOTES "&;");
}

// In a header such as "Authorization: Basic abc".
static struct span past_scheme(const char *at, struct span value) {
    for (const char *const *scheme = WORDS("Bearer ", "Basic ", "Token "); *scheme; scheme++)
        if (text_starts(at + value.start, *scheme))
            return value_at(at, value.start + strlen(*scheme), BLANKS QUOTES);
    return nothing;
}

// Those of SQL and XML.
static struct span find_by_keyword(const struct spotter *spotter, const char *at) {
    if (!strchr("PpIi<", *at))
        return nothing;
    size_t word = strncasecmp(at, "IDENTIFIED BY", 13) == 0 ? 13
                  : strncasecmp(at, "PAS", 3) == 0          ? spot_name_length(at)
                                                            : 0,
           start = word + strspn(at + word, " \t"), next_word = word + strspn(at + word, BLANKS);
    // A statement may go on in the next line.
    if (word && quote_length(at + next_word + (at[next_word] == 'E')))
        start = next_word;
    bool is_exact =
        toupper((unsigned char)*at) == 'I' || (word == 8 && strncasecmp(at, "PASSWORD", word) == 0);
    // Where a user is made or altered, a misspelt word or missing quotes must not give it away.
    bool is_meant = spotter->names_sql_user && word &&
                    (is_exact || tolower((unsigned char)at[word - 1]) == 'd');
    if (word && start > word &&
        (is_meant ? strncasecmp(at + start, "NULL", 4) != 0 : is_exact && at[start] == '\''))
        return value_at(at, start + text_starts(at + start, "E'"), BLANKS QUOTES ";");
    return strncasecmp(at, "<password>", 10) == 0 && !text_starts(at + 10, "${")
               ? value_at(at, 10, "<\n")
               : nothing;
}

static struct span find_by_name(const struct spotter *spotter, const char *at) {
    size_t length = spot_name_length(at);
    if (!length || length > LONGEST_NAME || !at[length] ||
        (at[length] == ' ' && *at != '-' && at[length + 1] != '='))
        return nothing;
    auto_free char *name = xstrndup(at, length);
    if (!secret_may_be_named(name))
        return nothing;
    struct span span = value_of(at, length);
    if (span.end && strcasestr(name, "authorization") && past_scheme(at, span).end)
        return past_scheme(at, span);
    auto_free char *value =
        xstrndup(at + span.start, MIN(span.end - span.start, LONGEST_LOOKED_AT));
    bool is_sentence = spotter->is_prose && at[length] == ':' &&
                       !strchr(QUOTES, at[span.start ? span.start - 1 : 0]);
    // The bare word is more often that of a map or a cache.
    bool needs_proof = is_sentence || (spotter->is_prose && text_is_any_case(name, "key"));
    // Code, such as env('NAME'), goes on past the quote at which a value ends.
    if (span.end > span.start && strchr("([", at[span.end - 1]) && quote_length(at + span.end))
        return nothing;
    return secret_is(name, value) && (!needs_proof || secret_is_jumbled(value)) ? span : nothing;
}

static struct span spot_next(const struct spotter *spotter, const char *at) {
    static struct span (*const finders[])(const struct spotter *, const char *) = {
        find_in_url, find_by_shape, find_by_short_flag, find_by_keyword, find_by_name, find_in_dsn
    };
    for (size_t i = 0; i < COUNT(finders); i++) {
        struct span span = finders[i](spotter, at);
        if (span.end > span.start)
            return span;
    }
    return nothing;
}

void spot_all(const char *text, bool is_prose, size_t base, struct spans *spans) {
    struct spotter spotter = { text,
                               is_prose,
                               strstr(text, "mysql") || strstr(text, "mariadb"),
                               strstr(text, "redis-cli"),
                               strstr(text, "sshpass"),
                               strstr(text, "sqlcmd"),
                               text_holds_one_of(text, WORDS("alter user ", "alter role ",
                                                             "create user ", "create role ")) };
    for (size_t at = 0; text[at];) {
        size_t name = spot_name_length(text + at);
        bool may_begin = name || text[at] == '<' || (at && text[at - 1] == '/');
        struct span span = may_begin ? spot_next(&spotter, text + at) : nothing;
        spans_add(spans, base + at + span.start, base + at + span.end);
        at += span.end ? span.end : MAX(name, 1);
    }
}

struct span spot_key_body(int *lines_left, const char *line) {
    const char *begin = strstr(line, "-----BEGIN");
    if (strstr(line, "-----END"))
        *lines_left = 0;
    else if (begin && strstr(begin, "PRIVATE"))
        *lines_left = LONGEST_KEY_LINES;
    if (begin || *lines_left == 0)
        return nothing;
    --*lines_left;
    size_t end = strlen(line), body = end;
    while (body && strchr(TEXT_ALNUM "+/=", line[body - 1]))
        body--;
    // A logger may put a prefix before each line, and another thread its own lines between them.
    size_t shortest = body == strspn(line, " ") || line[end - 1] == '=' ? 4 : 20;
    return end - body >= shortest ? (struct span){ body, end } : nothing;
}

bool spot_is_key_line(const char *line) {
    size_t length = strcspn(line, "\r");
    return (length == 64 || length == 70) && strspn(line, TEXT_ALNUM "+/=") == length &&
           strspn(line, "0123456789abcdef") < length;
}
