#include "reconcile/plan/account.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "docker/containers.h"

enum { DEEPEST_PROCESS = 64 };

static bool read_id(const char *text, uint32_t *id) {
    struct error ignored;
    int64_t number = 0;
    if (!text_is_any_case(text, "root") &&
        units_parse_count(text, 0, INT32_MAX, &number, &ignored) < 0)
        return false;
    *id = (uint32_t)number;
    return true;
}

static const char *group_of(const char *user) {
    const char *colon = strchr(user, ':');
    return colon ? colon + 1 : "";
}

int account_parse(const char *text, struct account *account, struct error *err) {
    auto_free char *uid = xstrndup(text, strcspn(text, ":"));
    if (read_id(uid, &account->uid) &&
        read_id(strchr(text, ':') ? group_of(text) : uid, &account->gid))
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

// The fields of a line of /etc/passwd or /etc/group.
enum { NAME = 0, ID = 2, GID = 3, MEMBERS = 3, HOME = 5, FIELDS };

// Cuts up the next line of `*rest`. Returns false at the end.
static bool next_entry(char **rest, char *fields[FIELDS]) {
    char *line = strsep(rest, "\r\n");
    if (!line)
        return false;
    for (size_t i = 0; i < FIELDS; i++)
        fields[i] = line ? strsep(&line, ":") : strchr(fields[i - 1], '\0');
    return true;
}

static bool is_entry_of(char *const fields[FIELDS], const char *wanted, uint32_t *id) {
    return (text_is(fields[NAME], wanted) || text_is(fields[ID], wanted)) &&
           read_id(fields[ID], id);
}

static bool find_group(const char *file, const char *wanted, uint32_t *gid) {
    auto_free char *copy = xstrdup(file);
    for (char *rest = copy, *fields[FIELDS]; next_entry(&rest, fields);)
        if (is_entry_of(fields, wanted, gid))
            return true;
    return read_id(wanted, gid);
}

static void add_group(struct app_user *user, uint32_t gid) {
    if (user->group_count < COUNT(user->groups))
        user->groups[user->group_count++] = gid;
}

static void add_memberships(struct app_user *user, const char *name, const char *file) {
    auto_free char *copy = xstrdup(file);
    auto_free char *member = xformat(",%s,", name);
    for (char *rest = copy, *fields[FIELDS]; next_entry(&rest, fields);) {
        auto_free char *members = xformat(",%s,", fields[MEMBERS]);
        uint32_t gid;
        if (strstr(members, member) && read_id(fields[ID], &gid))
            add_group(user, gid);
    }
}

static bool find_user(const char *passwd, const char *group, const char *wanted,
                      struct app_user *user) {
    auto_free char *copy = xstrdup(passwd);
    for (char *rest = copy, *fields[FIELDS]; next_entry(&rest, fields);) {
        if (is_entry_of(fields, wanted, &user->account.uid) &&
            read_id(fields[GID], &user->account.gid)) {
            snprintf(user->home, sizeof user->home, "%s", fields[HOME]);
            add_memberships(user, fields[NAME], group);
            return true;
        }
    }
    return read_id(wanted, &user->account.uid);
}

static const char *user_of(json_object *app) {
    return json_get_text_or(json_get(app, "Config"), "User", "");
}

bool account_needs_files(json_object *app) {
    json_each (added, json_get(json_get(app, "HostConfig"), "GroupAdd"))
        if (!text_is_made_of(json_as_text(added), TEXT_DIGITS))
            return true;
    const char *user = user_of(app);
    return *user && !(text_is_made_of(user, TEXT_DIGITS ":") && *group_of(user));
}

int account_resolve(json_object *app, const char *passwd, const char *group, struct app_user *user,
                    struct error *err) {
    const char *typed = user_of(app), *group_name = group_of(typed);
    auto_free char *name = xstrndup(typed, strcspn(typed, ":"));
    *user = (struct app_user){ .home = "/" };
    // Naming a group leaves out those that the user is a member of.
    if (!find_user(passwd, *group_name ? "" : group, *name ? name : "0", user) ||
        (*group_name && !find_group(group, group_name, &user->account.gid)))
        return error_set(err, ERR_INVALID,
                         "the app's user '%.80s' is not in its /etc/passwd and /etc/group; give "
                         "the user as numbers instead",
                         typed);
    uint32_t gid;
    json_each (added, json_get(json_get(app, "HostConfig"), "GroupAdd"))
        if (json_as_text(added) && find_group(group, json_as_text(added), &gid))
            add_group(user, gid);
    if (account_find_home(app))
        snprintf(user->home, sizeof user->home, "%s", account_find_home(app));
    return 0;
}

// The last one counts. `lead` ends with the equals sign.
static const char *find_variable(json_object *container, const char *lead) {
    const char *value = NULL;
    json_each (variable, json_get(json_get(container, "Config"), "Env"))
        if (text_starts(json_as_text(variable), lead))
            value = json_as_text(variable) + strlen(lead);
    return value;
}

const char *account_find_home(json_object *container) {
    const char *home = find_variable(container, "HOME=");
    return text_starts(home, "/") ? home : NULL;
}

bool account_starts_as_root(json_object *app) {
    auto_free char *name = xstrndup(user_of(app), strcspn(user_of(app), ":"));
    return text_is_one_of(name, WORDS("", "0", "root"));
}

// Those of `docker exec` and of health checks have other parents.
static bool descends_from(json_object *by_pid, json_object *row, int64_t first) {
    for (int depth = 0; row && depth < DEEPEST_PROCESS; depth++) {
        if (top_number(row, TOP_PID) == first)
            return true;
        row = json_get(by_pid, top_text(row, TOP_PARENT));
    }
    return false;
}

// A process of root's that has children only supervises them. The largest of the rest is the
// server.
bool account_find_running(json_object *app, json_object *rows, int64_t root_id,
                          struct account *account) {
    auto_json *by_pid = json_new_object();
    auto_json *parents = json_new_object();
    json_each (row, rows) {
        json_set_shared(by_pid, top_text(row, TOP_PID), row);
        json_set_bool(parents, top_text(row, TOP_PARENT), true);
    }
    json_object *server = NULL;
    json_each (row, rows)
        if ((top_id(row, TOP_UID, root_id) || !json_get(parents, top_text(row, TOP_PID))) &&
            top_number(row, TOP_RSS) > top_number(server, TOP_RSS) &&
            descends_from(by_pid, row, json_get_int(json_get(app, "State"), "Pid")))
            server = row;
    *account = (struct account){ (uint32_t)top_id(server, TOP_UID, root_id),
                                 (uint32_t)top_id(server, TOP_GID, root_id) };
    return account->uid;
}

bool account_find_promised(json_object *app, struct account *account) {
    const char *uid = find_variable(app, "PUID="), *gid = find_variable(app, "PGID=");
    struct account found;
    if (!uid || !read_id(uid, &found.uid) || !read_id(gid ? gid : uid, &found.gid) || !found.uid)
        return false;
    *account = found;
    return true;
}
