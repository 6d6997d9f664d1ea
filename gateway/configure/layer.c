#include "gateway/configure/layer.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"

static bool is_within_any(const char *path, json_object *folders) {
    json_each (folder, folders)
        if (path_within(path, json_object_get_string(folder)))
            return true;
    return false;
}

static bool is_scratch(const char *path) {
    auto_free char *folder = xformat("%s/", path);
    return path_within_any(path, WORDS("/tmp", "/var/tmp", "/run", "/var/run", "/var/lock", "/dev",
                                       "/var/cache", "/var/lib/apt/lists")) ||
           text_holds_one_of(folder,
                             WORDS("/.cache/", "/cache/", "/__pycache__/", "/tmp/", "/.npm/_")) ||
           text_ends(path, ".pid") || text_ends(path, ".sock") ||
           text_is_one_of(path, WORDS("/sbin/docker-init", "/usr/sbin/docker-init"));
}

static bool belongs(const struct layer *layer, const char *path, enum layer_part part) {
    bool is_carried = path_within(path, "/run/secrets") || is_within_any(path, layer->carried);
    return part == LAYER_CARRIED
               ? is_carried
               : !is_carried && !is_scratch(path) && !is_within_any(path, layer->skipped);
}

static void mark_folders_above(json_object *marks, const char *path) {
    auto_free char *folder = xstrdup(path);
    for (char *slash; (slash = strrchr(folder, '/')) && slash > folder;) {
        *slash = '\0';
        json_set_bool(marks, folder, true);
    }
}

static json_object *list_mount_points(json_object *app) {
    json_object *points = json_new_array();
    json_each (mount, json_get(app, "Mounts"))
        json_push_text(points, json_get_text_or(mount, "Destination", "/dev"));
    json_each_member (member, json_get(json_get(app, "HostConfig"), "Tmpfs"))
        json_push_text(points, json_member_key(member));
    return points;
}

// The outermost added folder that holds the path, and nothing that does not belong. Owned.
static char *find_top(const struct layer *layer, const char *path, json_object *mixed) {
    char *top = xstrdup(path);
    for (;;) {
        char *above = path_clean(top, "..");
        if (json_get_int(layer->changes, above) != LAYER_ADDED || json_get(mixed, above) ||
            text_is(above, "/")) {
            free(above);
            return top;
        }
        xreplace(&top, above);
    }
}

json_object *layer_choose(const struct layer *layer, enum layer_part part) {
    auto_json *parents = json_new_object(), *mixed = json_new_object(), *tops = json_new_object(),
              *leaves = json_new_array(), *points = list_mount_points(layer->app);
    json_each (point, points)
        mark_folders_above(mixed, json_object_get_string(point));
    json_each_member (member, layer->changes)
        mark_folders_above(parents, json_member_key(member));
    json_each_member (member, layer->changes) {
        const char *path = json_member_key(member);
        if (json_get(parents, path) || json_get(mixed, path) || is_within_any(path, points) ||
            json_get_int(layer->changes, path) == LAYER_DELETED)
            continue;
        if (belongs(layer, path, part))
            json_push_text(leaves, path);
        else
            mark_folders_above(mixed, path);
    }
    json_object *chosen = json_new_array();
    json_each (leaf, leaves) {
        auto_free char *top = find_top(layer, json_object_get_string(leaf), mixed);
        if (json_get(tops, top))
            continue;
        json_set_bool(tops, top, true);
        json_object *item = json_push_object(chosen);
        json_set_text(item, "path", top);
        json_set_bool(item, "is_added", json_get_int(layer->changes, top) == LAYER_ADDED);
    }
    json_sort(chosen);
    return chosen;
}
