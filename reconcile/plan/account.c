#include "reconcile/plan/account.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

static bool read_id(const char *text, uint32_t *id) {
    struct error ignored;
    int64_t number = 0;
    if (!text_is_any_case(text, "root") &&
        units_parse_count(text, 0, INT32_MAX, &number, &ignored) < 0)
        return false;
    *id = (uint32_t)number;
    return true;
}

const char *account_group_of(const char *user) {
    const char *colon = strchr(user, ':');
    return colon ? colon + 1 : "";
}

int account_parse(const char *text, struct account *account, struct error *err) {
    auto_free char *uid = xstrndup(text, strcspn(text, ":"));
    if (read_id(uid, &account->uid) &&
        read_id(strchr(text, ':') ? account_group_of(text) : uid, &account->gid))
        return 0;
    return error_set(err, ERR_INVALID,
                     "'%.80s' is not a user; write root, app, or numbers such as 1000:1000", text);
}

char *account_format(struct account account) {
    return xformat("%u:%u", account.uid, account.gid);
}

struct account account_of_sandbox(json_object *sandbox) {
    struct account account = { 0 };
    struct error ignored;
    account_parse(json_get_text_or(json_get(sandbox, "Config"), "User", ""), &account, &ignored);
    return account;
}

// Finds the line "name:password:id:second:..." whose name or id is `wanted`.
static bool look_up(const char *file, const char *wanted, uint32_t *id, uint32_t *second) {
    auto_free char *copy = xstrdup(file);
    for (char *lines = copy, *line; (line = strsep(&lines, "\r\n"));) {
        const char *fields[4];
        for (size_t i = 0; i < COUNT(fields); i++)
            fields[i] = line ? strsep(&line, ":") : "";
        if ((text_is(fields[0], wanted) || text_is(fields[2], wanted)) && read_id(fields[2], id) &&
            (!second || read_id(fields[3], second)))
            return true;
    }
    return false;
}

int account_resolve(const char *user, const char *passwd, const char *group,
                    struct account *account, struct error *err) {
    auto_free char *name = xstrndup(user, strcspn(user, ":"));
    const char *group_name = account_group_of(user);
    *account = (struct account){ 0 };
    if ((!*name || look_up(passwd, name, &account->uid, &account->gid) ||
         read_id(name, &account->uid)) &&
        (!*group_name || look_up(group, group_name, &account->gid, NULL) ||
         read_id(group_name, &account->gid)))
        return 0;
    return error_set(
        err, ERR_INVALID,
        "the app's user '%.80s' is not in its /etc/passwd and /etc/group; give the user "
        "as numbers instead",
        user);
}
