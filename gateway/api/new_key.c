#include "gateway/api/new_key.h"

#include <fnmatch.h>
#include <string.h>

#include "base/timestamp.h"

#define WILDCARDS "*?[\\"
enum { MOST_NAMED = 5 };

int new_key_check(const struct key *key, struct error *err) {
    if (key_check_name(key->name, err) < 0)
        return -1;
    if (text_is_one_of(key->name,
                       WORDS("env-read", "env-write", "env-operate", "env-deploy", "env-admin")))
        return error_set(
            err, ERR_INVALID,
            "the audit log gives that name to a key from the environment; choose another");
    if (key->needs_approval && key->scope == SCOPE_READ)
        return error_set(err, ERR_INVALID,
                         "a read key changes nothing, so it has nothing to be approved; leave "
                         "`approval` out, or raise `scope`");
    if (key->scope == SCOPE_DEPLOY && !key->apps.count)
        return error_set(err, ERR_INVALID,
                         "a deploy key replaces containers, so say which with `apps`, such as "
                         "'shop-*'; or '*' for all");
    for (size_t i = 0; i < key->apps.count; i++)
        if (strchr(key->apps.items[i], '/'))
            return error_set(err, ERR_INVALID,
                             "patterns match container names, which have no slash; for shop/api "
                             "write 'shop-api-*'");
    return 0;
}

// It says no where it is not plain that every name that `pattern` matches is matched by `wider`.
static bool is_within(const char *pattern, const char *wider) {
    size_t literal = strcspn(wider, WILDCARDS);
    if (!strpbrk(pattern, WILDCARDS))
        return fnmatch(wider, pattern, 0) == 0;
    return text_is(pattern, wider) ||
           (text_is(wider + literal, "*") && strncmp(pattern, wider, literal) == 0);
}

int new_key_check_maker(const struct key *key, const struct key *maker, struct error *err) {
    auto_json *wanted = key_patterns(key);
    auto_json *own = key_patterns(maker);
    json_each (pattern, wanted) {
        bool is_own = false;
        json_each (wider, own)
            is_own |= is_within(json_as_text(pattern), json_as_text(wider));
        if (!is_own)
            return error_set(err, ERR_FORBIDDEN,
                             "a key is never wider than its maker, which reaches %.300s. '%.100s' "
                             "may match more; narrow `apps`",
                             json_line(own), json_as_text(pattern));
    }
    if (maker->expires && (!key->expires || key->expires > maker->expires))
        return error_set(err, ERR_FORBIDDEN,
                         "a key never outlasts its maker, which expires at %s; shorten `expires`",
                         timestamp_format(maker->expires, false).text);
    return 0;
}

static bool matches_any(const char *pattern, const struct strings *names) {
    for (size_t i = 0; i < names->count; i++)
        if (fnmatch(pattern, names->items[i], 0) == 0)
            return true;
    return false;
}

// It may name a project or a stack, or a service of one. The caller frees the words.
static char *suggest(const char *pattern, const struct strings *names) {
    static const char *const forms[][2] = {
        { "", "-*" }, { "", "_*" }, { "", ".*" }, { "*-", "-*" }, { "*_", ".*" }
    };
    auto_free char *small = text_lower(xstrdup(pattern));
    for (size_t i = 0; i < COUNT(forms); i++) {
        auto_free char *meant = xformat("%s%s%s", forms[i][0], small, forms[i][1]);
        if (matches_any(meant, names))
            return xformat("Patterns are for the names of containers, and '%s' would match.",
                           meant);
    }
    auto_buf some = { 0 };
    for (size_t i = 0; i < names->count && i <= MOST_NAMED; i++)
        buf_join(&some, ", ", i < MOST_NAMED ? names->items[i] : "and more");
    return some.length ? xformat("The apps are %s.", some.data) : xstrdup("There is no app yet.");
}

json_object *new_key_warnings(const struct key *key, const struct strings *names) {
    json_object *warnings = json_new_array();
    for (size_t i = 0; i < key->apps.count; i++) {
        const char *pattern = key->apps.items[i];
        if (text_is(pattern, "*") || matches_any(pattern, names))
            continue;
        auto_free char *advice = suggest(pattern, names);
        auto_free char *warning = xformat("'%.100s' matches no app just now. %s", pattern, advice);
        json_push_text(warnings, warning);
    }
    return warnings;
}
