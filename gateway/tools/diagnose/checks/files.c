// Mounts that the app cannot write, binds that have gone stale, and files that it may not have
// read.
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "gateway/tools/diagnose/checks/checks.h"

enum { FILES_SHOWN = 5 };

// Lends the innermost of the Engine's mounts that holds the path, or NULL.
static json_object *mount_at(json_object *app, const char *path) {
    json_object *found = NULL;
    json_each (mount, json_get(app, "Mounts")) {
        const char *point = json_get_text_or(mount, "Destination", "/");
        if (path_within(path, point) &&
            path_within(point, json_get_text_or(found, "Destination", "/")))
            found = mount;
    }
    return found;
}

static bool may_write(json_object *process, json_object *folder) {
    int64_t mode = json_get_int(folder, "mode"), uid = json_get_int(process, "uid");
    if (uid == 0 || uid == json_get_int(folder, "uid"))
        return uid == 0 || mode & S_IWUSR;
    json_each (gid, json_get(process, "groups"))
        if (json_object_get_int64(gid) == json_get_int(folder, "gid"))
            return mode & S_IWGRP;
    return mode & S_IWOTH;
}

static const char *denial_at(const struct observations *seen, const char *path) {
    json_each (group, seen->open_errors) {
        const char *text = json_get_text(group, "text");
        if (strstr(text, path) && clue_is_in(CLUE_DENIED, text))
            return text;
    }
    return NULL;
}

// People often leave :ro off a bind that is only read, so that alone is no finding. Returns whether
// it has explained a denial.
static bool check_mount_point(const struct observations *seen, struct list *findings,
                              json_object *folder) {
    const char *path = json_get_text_or(folder, "path", ""), *denial = denial_at(seen, path);
    json_object *mount = mount_at(seen->app, path), *refused = NULL;
    bool has_writer = false;
    json_each (process, json_get(seen->usage, "processes")) {
        has_writer |= may_write(process, folder);
        refused = may_write(process, folder) ? refused : process;
    }
    bool is_useless_volume = !has_writer && text_is(json_get_text(mount, "Type"), "volume");
    // A file further down that is there has its own owner and mode.
    bool is_about_another = seen->denied && !text_is(json_get_text(seen->denied, "path"), path);
    if (!refused || !json_get_bool(mount, "RW") || json_get_bool(folder, "has_access_list") ||
        !(is_useless_volume || denial) || is_about_another)
        return false;
    struct finding *finding =
        findings_add(findings, seen, FINDING_NOT_WRITABLE,
                     "The app runs as user %" PRId64 ", but %.200s belongs to %" PRId64 ":%" PRId64
                     " with mode %03o.%s%.*s",
                     json_get_int(refused, "uid"), path, json_get_int(folder, "uid"),
                     json_get_int(folder, "gid"), (unsigned)json_get_int(folder, "mode") & 07777,
                     denial ? " It logged: " : "", QUOTED, denial ? denial : "");
    finding->stands_alone = !denial;
    finding->is_remark = !denial && seen->is_trusted;
    return denial;
}

// A server that starts as root has its work done by another user.
static char *name_user(const struct observations *seen) {
    const char *given = json_get_text_or(json_get(seen->app, "Config"), "User", "");
    json_each (process, json_get(seen->usage, "processes"))
        if (json_get_int(process, "uid"))
            return xformat(", and the app runs as user %" PRId64, json_get_int(process, "uid"));
    return *given ? xformat(", and the app runs as user %.80s", given) : xstrdup("");
}

static void check_read_only(const struct observations *seen, struct list *findings) {
    const char *line = errors_find(seen->errors, CLUE_READ_ONLY);
    auto_free char *path = line ? clue_path(line) : NULL;
    json_object *mount = path ? mount_at(seen->app, path) : NULL;
    bool has_fixed_root = json_get_bool(json_get(seen->app, "HostConfig"), "ReadonlyRootfs");
    if (!line || (mount ? json_get_bool(mount, "RW") : !has_fixed_root))
        return;
    findings_add(findings, seen, FINDING_NOT_WRITABLE,
                 "%.200s is mounted read-only%s, and it logged: %.*s",
                 json_get_text_or(mount, "Destination", "Its root"), mount ? "" : " (read_only)",
                 QUOTED, line)
        ->is_in_definition = true;
}

void check_permissions(const struct observations *seen, struct list *findings) {
    const char *denial = errors_find(seen->errors, CLUE_DENIED);
    bool is_explained = false;
    json_each (folder, json_get(seen->usage, "mounts"))
        is_explained |= check_mount_point(seen, findings, folder);
    auto_free char *user = name_user(seen);
    if (denial && seen->denied && !is_explained)
        findings_add(findings, seen, FINDING_ACCESS_DENIED,
                     "%.200s belongs to %s with mode %s%s. It logged: %.*s",
                     json_get_text(seen->denied, "path"),
                     json_get_text_or(seen->denied, "owner", "?"),
                     json_get_text_or(seen->denied, "mode", "?"), user, QUOTED, denial);
    check_read_only(seen, findings);
}

void check_replaced_binds(const struct observations *seen, struct list *findings) {
    json_each (folder, json_get(seen->usage, "mounts")) {
        const char *path = json_get_text_or(folder, "path", "");
        json_object *mount = mount_at(seen->app, path);
        if (json_get_bool(folder, "is_replaced") && text_is(json_get_text(mount, "Type"), "bind"))
            findings_add(findings, seen, FINDING_BIND_REPLACED,
                         "%.200s was replaced or deleted on the host, and the app still has the "
                         "old one at %.200s.",
                         json_get_text_or(mount, "Source", ""), path);
    }
}

static bool is_named_like_configuration(const char *path) {
    return text_is_one_of(strrchr(path, '.'),
                          WORDS(".conf", ".cfg", ".cnf", ".ini", ".env", ".yaml", ".yml", ".toml",
                                ".properties", ".pem", ".crt", ".key", ".py", ".js", ".rb"));
}

// Data changes all the time, also on a mount that only another app writes.
static bool may_be_data(const struct observations *seen, json_object *file) {
    const char *path = json_get_text_or(file, "path", "");
    if (!is_named_like_configuration(path))
        return true;
    if (!json_get_bool(mount_at(seen->app, path), "RW"))
        return false;
    json_each (process, json_get(seen->usage, "processes"))
        if (json_get_int(file, "uid") && json_get_int(process, "uid") == json_get_int(file, "uid"))
            return true;
    return false;
}

void check_changed_files(const struct observations *seen, struct list *findings) {
    auto_buf files = { 0 };
    size_t count = 0;
    int64_t reloaded_at = observations_reloaded_at(seen);
    json_each (file, json_get(seen->usage, "changed"))
        if (!may_be_data(seen, file) && json_get_int(file, "time") > reloaded_at &&
            count++ < FILES_SHOWN)
            buf_format(&files, "%s%.200s (%s ago)", files.length ? ", " : "",
                       json_get_text_or(file, "path", ""),
                       observations_age(seen, json_get_int(file, "time")).text);
    if (count)
        findings_add(findings, seen, FINDING_FILES_CHANGED,
                     "Changed since it started %s ago: %s%s.",
                     observations_age(seen, container_time(seen->app, "StartedAt")).text,
                     files.data, count > FILES_SHOWN ? ", and more" : "")
            ->is_remark = seen->is_trusted;
}
