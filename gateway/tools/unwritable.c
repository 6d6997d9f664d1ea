#include "gateway/tools/unwritable.h"

#include <sys/stat.h>

static bool is_in_group(const struct app_user *user, int64_t gid) {
    for (size_t i = 0; i < user->group_count; i++)
        if (user->groups[i] == gid)
            return true;
    return user->account.gid == gid;
}

// `right` is S_IROTH or S_IWOTH.
static bool has_right(const struct app_user *user, json_object *status, int64_t right) {
    int shift = json_get_int(status, "uid") == user->account.uid ? 6
                : is_in_group(user, json_get_int(status, "gid")) ? 3
                                                                 : 0;
    return !user->account.uid || json_get_int(status, "mode") & right << shift;
}

// A new file of its own that is read-only, as git makes them, is meant so.
static bool lacks(const struct app_user *user, json_object *states, int64_t right) {
    json_object *before = json_get(states, "before"), *after = json_get(states, "after");
    return !has_right(user, after, right) &&
           (before ? has_right(user, before, right)
                   : json_get_int(after, "uid") != user->account.uid);
}

// Many servers start as root and then become the user that owns their data.
static struct app_user likely_user(const struct app_user *user, json_object *states) {
    json_object *earlier = json_get(states, json_get(states, "before") ? "before" : "folder");
    if (user->account.uid)
        return *user;
    return (struct app_user){ { (uint32_t)json_get_int(earlier, "uid"),
                                (uint32_t)json_get_int(earlier, "gid") } };
}

bool unwritable_is_possible(json_object *access, bool is_command) {
    json_each (item, access)
        if (is_command ||
            !(json_get_int(json_get(json_get(item, "states"), "after"), "mode") & S_IROTH))
            return true;
    return false;
}

static void explain(struct call *call, json_object *item, struct account user, bool is_command,
                    const char *verb) {
    json_object *states = json_get(item, "states"), *after = json_get(states, "after");
    auto_free char *account = account_format(user);
    auto_free char *remedy =
        is_command ? xformat("chown that, or run such commands with user: \"%s\"", account)
                   : xformat("chown that to %s", account);
    call_note(
        call,
        "The app's user (%u) %s %s %s, which belongs to %u:%u with mode %o. If it needs to, %s.",
        user.uid, json_get(states, "before") ? "can no longer" : "cannot", verb,
        json_get_text_or(item, "path", ""), (unsigned)json_get_int(after, "uid"),
        (unsigned)json_get_int(after, "gid"), (unsigned)json_get_int(after, "mode"), remedy);
}

void unwritable_report(struct call *call, json_object *access, bool is_command,
                       const struct app_user *user) {
    auto_json *paths = json_new_array();
    json_each (item, access) {
        json_object *states = json_get(item, "states");
        struct app_user likely = likely_user(user, states);
        bool lacks_reading = lacks(&likely, states, S_IROTH);
        if (!lacks_reading && !(is_command && lacks(&likely, states, S_IWOTH)))
            continue;
        if (!json_length(paths))
            explain(call, item, likely.account, is_command, lacks_reading ? "read" : "write");
        json_push(paths, json_object_get(json_get(item, "path")));
    }
    json_set_shared(json_get(call->result, "change"), "unwritable",
                    json_length(paths) ? paths : NULL);
}
