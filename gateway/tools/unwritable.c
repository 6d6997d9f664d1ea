#include "gateway/tools/unwritable.h"

#include <sys/stat.h>

static bool is_in_group(const struct app_user *user, int64_t gid) {
    for (size_t i = 0; i < user->group_count; i++)
        if (user->groups[i] == gid)
            return true;
    return user->account.gid == gid;
}

static bool can_write(const struct app_user *user, json_object *status) {
    int64_t needed = json_get_int(status, "uid") == user->account.uid ? S_IWUSR
                     : is_in_group(user, json_get_int(status, "gid")) ? S_IWGRP
                                                                      : S_IWOTH;
    return !user->account.uid || json_get_int(status, "mode") & needed;
}

// Many servers start as root and then become the user that owns their data.
static struct app_user likely_user(const struct app_user *user, json_object *states) {
    json_object *earlier = json_get(states, json_get(states, "before") ? "before" : "folder");
    if (user->account.uid)
        return *user;
    return (struct app_user){ { (uint32_t)json_get_int(earlier, "uid"),
                                (uint32_t)json_get_int(earlier, "gid") } };
}

void unwritable_report(struct call *call, json_object *access, const struct app_user *user) {
    auto_json *paths = json_new_array();
    json_each (item, access) {
        json_object *states = json_get(item, "states"), *before = json_get(states, "before"),
                    *after = json_get(states, "after");
        struct app_user writer = likely_user(user, states);
        // A new file of its own that is read-only, as git makes them, is meant so.
        if (can_write(&writer, after) ||
            (before ? !can_write(&writer, before)
                    : json_get_int(after, "uid") == writer.account.uid))
            continue;
        if (!json_length(paths))
            call_note(call,
                      "The app's user (%u) %s write %s, which belongs to %u:%u with mode %o. If it "
                      "needs to, chown that, or run such commands with user: \"%u:%u\".",
                      writer.account.uid, before ? "can no longer" : "cannot",
                      json_get_text_or(item, "path", ""), (unsigned)json_get_int(after, "uid"),
                      (unsigned)json_get_int(after, "gid"), (unsigned)json_get_int(after, "mode"),
                      writer.account.uid, writer.account.gid);
        json_push(paths, json_object_get(json_get(item, "path")));
    }
    json_set_shared(json_get(call->result, "change"), "unwritable",
                    json_length(paths) ? paths : NULL);
}
