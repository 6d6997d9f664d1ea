// Mounts that the app cannot write, binds that have gone stale, and files that it may not have
// read.
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "docker/inspect.h"
#include "gateway/tools/diagnose/checks.h"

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

static bool logs_denial_at(const struct observations *seen, const char *path) {
    json_each (group, seen->errors) {
        const char *text = json_get_text(group, "text");
        if (strstr(text, path) && (strcasestr(text, "denied") || strstr(text, "EACCES")))
            return true;
    }
    return false;
}

// People often leave :ro off a bind that is only read, so that alone is no finding.
void check_permissions(const struct observations *seen, struct findings *findings) {
    json_each (folder, json_get(seen->usage, "mounts")) {
        const char *path = json_get_text_or(folder, "path", "");
        json_object *mount = mount_at(seen->app, path), *refused = NULL;
        bool has_writer = false;
        json_each (process, json_get(seen->usage, "processes")) {
            has_writer |= may_write(process, folder);
            refused = may_write(process, folder) ? refused : process;
        }
        bool is_useless_volume = !has_writer && text_is(json_get_text(mount, "Type"), "volume");
        if (refused && json_get_bool(mount, "RW") && !json_get_bool(folder, "has_access_list") &&
            (is_useless_volume || logs_denial_at(seen, path)))
            findings_add(findings, FINDING_NOT_WRITABLE,
                         "The app runs as user %" PRId64 ", but %.200s belongs to %" PRId64
                         ":%" PRId64 " with mode %03o.",
                         json_get_int(refused, "uid"), path, json_get_int(folder, "uid"),
                         json_get_int(folder, "gid"),
                         (unsigned)json_get_int(folder, "mode") & 07777);
    }
}

void check_replaced_binds(const struct observations *seen, struct findings *findings) {
    json_each (folder, json_get(seen->usage, "mounts")) {
        const char *path = json_get_text_or(folder, "path", "");
        json_object *mount = mount_at(seen->app, path);
        if (json_get_bool(folder, "is_replaced") && text_is(json_get_text(mount, "Type"), "bind"))
            findings_add(findings, FINDING_BIND_REPLACED,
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

void check_changed_files(const struct observations *seen, struct findings *findings) {
    auto_buf files = { 0 };
    size_t count = 0;
    json_each (file, json_get(seen->usage, "changed"))
        if (!may_be_data(seen, file) && count++ < FILES_SHOWN)
            buf_format(&files, "%s%.200s (%s ago)", files.length ? ", " : "",
                       json_get_text_or(file, "path", ""),
                       observations_age(seen, json_get_int(file, "time")).text);
    if (count)
        findings_add(findings, FINDING_FILES_CHANGED, "Changed since it started %s ago: %s%s.",
                     observations_age(seen, container_time(seen->app, "StartedAt")).text,
                     files.data, count > FILES_SHOWN ? ", and more" : "");
}
