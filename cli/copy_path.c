// Where the sandbox has a path that the user gave as the app's.
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "cli/copy.h"

struct found {
    char *path; // with the app's links followed
    bool is_folder;
};

// Links are followed as far as the path exists, and as far as the gateway can tell.
static void follow(const struct copy *copy, const char *path, struct found *found) {
    struct error err = { 0 };
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "app", copy->app);
    json_set_text(arguments, "path", path);
    json_set_text(arguments, "from", "app");
    json_set_int(arguments, "max_bytes", 1);
    auto_json *read =
        text_is(path, "/") ? NULL : client_call(copy->client, "sandbox_read_file", arguments, &err);
    if (err.kind != ERR_NOT_FOUND) {
        *found = (struct found){ path_clean("/", json_get_text_or(read, "path", path)),
                                 text_is(path, "/") || json_get(read, "entries") };
        return;
    }
    auto_free char *parent = path_clean(path, "..");
    auto_free char *clean = path_clean("/", path);
    follow(copy, parent, found);
    xreplace(&found->path, path_clean(found->path, path_name(clean)));
    found->is_folder = false;
}

static json_object *mounts_of(json_object *status) {
    return json_get(json_at(json_get(status, "apps"), 0), "mounts");
}

static json_object *mount_at(json_object *status, const char *path) {
    json_object *innermost = NULL;
    json_each (mount, mounts_of(status))
        if (path_within(path, json_get_text_or(mount, "path", "?")))
            innermost = mount;
    return innermost;
}

static void warn(const char *path, const char *remark) {
    auto_free char *plain = text_make_printable(xstrdup(path));
    fprintf(stderr, "sidebox: %s %s\n", plain, remark);
}

static void warn_of_surprises(json_object *status, const char *path, bool is_inward) {
    bool is_mounted = mount_at(status, path), holds_mounts = false;
    json_each (mount, mounts_of(status)) {
        const char *inner = json_get_text_or(mount, "path", "?");
        if (!path_within(inner, path) || text_is(inner, path))
            continue;
        holds_mounts = true;
        if (is_mounted && !text_is(json_get_text(mount, "status"), "shared"))
            warn(inner,
                 "is a mount that the sandbox does not have here, so it is not part of the copy");
    }
    if (is_inward && !is_mounted)
        warn(path, holds_mounts
                       ? "is only partly on the app's mounts; the app sees what lands on those, "
                         "and nothing else"
                       : "is on none of the app's mounts, so only the sandbox will have the copy");
}

int copy_find_remote(struct copy *copy, const char *path, const char *name, struct error *err) {
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "app", copy->app);
    auto_json *status = client_call(copy->client, "sandbox_status", arguments, err);
    if (!status)
        return -1;
    struct found found;
    follow(copy, path, &found);
    auto_free char *given = found.path;
    auto_free char *inside = name && *name && found.is_folder ? path_clean(given, name) : NULL;
    if (inside)
        follow(copy, inside, &found);
    auto_free char *final = inside ? found.path : xstrdup(given);

    json_object *mount = mount_at(status, final);
    const char *root = json_get_text(mount, "path"), *target = json_get_text(mount, "sandbox_path");
    if (mount && !target)
        return error_set(err, ERR_FORBIDDEN, "%s is on the app's mount %s, which is withheld: %s",
                         final, root, json_get_text_or(mount, "reason", ""));
    warn_of_surprises(status, final, name);
    copy->is_mounted = mount;
    copy->is_exact = inside;
    copy->remote = mount ? path_clean(target, path_below(final, root)) : TAKE(final);
    return 0;
}
