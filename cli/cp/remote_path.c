// Where the sandbox has a path that the user gave as the app's.
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "cli/cp/copy.h"

struct found {
    char *path; // with the app's links followed
    bool is_folder;
    json_object *entries; // of a folder
};

static void found_free(struct found *found) {
    free(found->path);
    json_object_put(found->entries);
}

static bool has_link(json_object *entries, const char *name) {
    json_each (entry, entries)
        if (text_is(json_get_text(entry, "name"), name))
            return text_is(json_get_text(entry, "type"), "link");
    return false;
}

static int follow(const struct copy *copy, const char *path, struct found *found,
                  struct error *err);

// The parent is taken as text, since a ".." in it may come after a link.
static int follow_to_missing(const struct copy *copy, const char *path, struct found *found,
                             struct error *err) {
    const char *name = strrchr(path, '/') + 1;
    auto_free char *parent = xstrndup(path, MAX((size_t)(name - path) - 1, 1));
    if (follow(copy, parent, found, err) < 0)
        return -1;
    // The sandbox would follow it to a place of its own.
    if (has_link(found->entries, name))
        return error_set(
            err, ERR_NOT_FOUND,
            "%s is a link to something that the app does not have; name the path that it leads to",
            path);
    xreplace(&found->path, path_clean(found->path, name));
    json_drop(&found->entries);
    found->is_folder = false;
    return 0;
}

// Links are followed as far as the path exists, and as far as the gateway can tell.
static int follow(const struct copy *copy, const char *path, struct found *found,
                  struct error *err) {
    struct error failure = { 0 };
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "app", copy->app);
    json_set_text(arguments, "path", path);
    json_set_text(arguments, "from", "app");
    json_set_int(arguments, "max_bytes", 1);
    auto_json *read = text_is(path, "/")
                          ? NULL
                          : client_call(copy->client, "sandbox_read_file", arguments, &failure);
    if (failure.kind == ERR_NOT_FOUND)
        return follow_to_missing(copy, path, found, err);
    found_free(found);
    json_object *entries = json_object_get(json_get(read, "entries"));
    *found = (struct found){ path_clean("/", json_get_text_or(read, "path", path)),
                             text_is(path, "/") || entries, entries };
    return 0;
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

static void exclude(struct copy *copy, const char *below) {
    auto_buf option = { 0 };
    buf_add_text(&option, "--exclude=./");
    for (; *below; below++) {
        if (strchr("*?[\\", *below))
            buf_add_char(&option, '\\');
        buf_add_char(&option, *below);
    }
    strings_add(&copy->exclusions, option.data);
}

// Returns whether any of them is shared in its place.
static bool note_inner_mounts(struct copy *copy, json_object *status, const char *path) {
    bool has_shared = false;
    json_each (mount, mounts_of(status)) {
        const char *inner = json_get_text_or(mount, "path", "?");
        if (!path_within(inner, path) || text_is(inner, path))
            continue;
        if (text_is(json_get_text(mount, "status"), "shared")) {
            has_shared = true;
        } else {
            warn(inner,
                 "is a mount that the sandbox does not have here, so it is not part of the copy");
            exclude(copy, path_below(inner, path));
        }
    }
    return has_shared;
}

static int choose_remote(struct copy *copy, json_object *status, const char *path, bool is_inward,
                         struct error *err) {
    json_object *mount = mount_at(status, path);
    const char *root = json_get_text(mount, "path"), *target = json_get_text(mount, "sandbox_path");
    if (mount && !target)
        return error_set(err, ERR_FORBIDDEN, "%s is on the app's mount %s, which is withheld: %s",
                         path, root, json_get_text_or(mount, "reason", ""));
    bool holds_shared = (mount || is_inward) && note_inner_mounts(copy, status, path);
    if (is_inward && !mount)
        warn(path, holds_shared
                       ? "is only partly on the app's mounts; the app sees what lands on those, "
                         "and nothing else"
                       : "is on none of the app's mounts, so only the sandbox will have the copy");
    copy->is_mounted = mount;
    copy->remote = mount ? path_clean(target, path_below(path, root)) : xstrdup(path);
    return 0;
}

int copy_find_remote(struct copy *copy, const char *path, const char *name, struct error *err) {
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "app", copy->app);
    auto_json *status = client_call(copy->client, "sandbox_status", arguments, err);
    __attribute__((cleanup(found_free))) struct found found = { 0 };
    if (!status || follow(copy, path, &found, err) < 0)
        return -1;
    copy->is_exact = name && *name && found.is_folder;
    auto_free char *inside = copy->is_exact ? path_clean(found.path, name) : NULL;
    if (inside && follow(copy, inside, &found, err) < 0)
        return -1;
    return choose_remote(copy, status, found.path, name, err);
}
