#include "gateway/configure/remount.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "gateway/configure/edit.h"

// An item of Binds is SOURCE:PATH[:OPTIONS], or only the path of an anonymous volume.
static const char *find_bound_path(const char *bind) {
    return strstr(bind, ":/") ? strstr(bind, ":/") + 1 : bind;
}

static char *path_of(json_object *item) {
    const char *start = json_as_text(item) ? find_bound_path(json_as_text(item))
                                           : json_get_text_or(item, "Target", "");
    auto_free char *path =
        xstrndup(start, json_as_text(item) ? strcspn(start, ":") : strlen(start));
    return path_clean("/", path);
}

static json_object *find_item(json_object *host, const char *path) {
    for (const char *const *list = WORDS("Binds", "Mounts"); *list; list++)
        json_each (item, json_get(host, *list)) {
            auto_free char *its = path_of(item);
            if (text_is(its, path))
                return item;
        }
    return NULL;
}

static void add_volume(json_object *host, const char *name, const char *path, bool read_only) {
    json_object *mount = json_push_object(json_ensure_array(host, "Mounts"));
    json_set_text(mount, "Type", "volume");
    json_set_text(mount, "Source", name);
    json_set_text(mount, "Target", path);
    if (read_only)
        json_set_bool(mount, "ReadOnly", true);
}

static bool are_present(json_object *holders, json_object *present) {
    json_each (holder, holders) {
        const char *text = json_object_get_string(holder);
        auto_free char *name = xstrndup(text, strcspn(text, ":"));
        if (!json_get(present, name))
            return false;
    }
    return true;
}

static void set_bind(json_object *item, const char *source, const char *path, const char *options) {
    auto_free char *text = xformat("%s:%s%s", source, path, options);
    json_object_set_string(item, text);
}

// What came through VolumesFrom is named too, so the request does without a holder that has gone.
void remount_keep(json_object *body, json_object *app, json_object *present) {
    json_object *host = json_get(body, "HostConfig");
    if (!are_present(json_get(host, "VolumesFrom"), present))
        json_object_object_del(host, "VolumesFrom");
    json_each (mounted, json_get(app, "Mounts")) {
        const char *path = json_get_text_or(mounted, "Destination", ""),
                   *volume = json_get_text(mounted, "Name"), *type = json_get_text(mounted, "Type");
        json_object *item = find_item(host, path);
        bool read_only = !json_get_bool(mounted, "RW"), is_volume = text_is(type, "volume");
        if (!item && is_volume) {
            add_volume(host, volume, path, read_only);
        } else if (!item && text_is(type, "bind") && !json_get(host, "VolumesFrom")) {
            json_push(json_ensure_array(host, "Binds"), item = json_new_bytes("", 0));
            set_bind(item, json_get_text_or(mounted, "Source", ""), path, read_only ? ":ro" : "");
        } else if (is_volume && json_is_object(item)) {
            json_set_text(item, "Source", volume);
        } else if (is_volume && text_starts(json_as_text(item), "/")) {
            set_bind(item, volume, path, read_only ? ":ro" : "");
        }
    }
}

static void move_item(json_object *item, const char *path) {
    if (json_is_object(item)) {
        json_set_text(item, "Target", path);
        return;
    }
    const char *text = json_as_text(item), *old = find_bound_path(text);
    auto_free char *source = xstrndup(text, (size_t)(old - text) - (old > text));
    set_bind(item, source, path, old + strcspn(old, ":"));
}

void remount_edit(json_object *body, json_object *edit) {
    json_object *host = json_get(body, "HostConfig"), *changes = json_get(edit, "mounts");
    for (const char *const *name = WORDS("Binds", "Mounts"); changes && *name; name++) {
        json_object *list = json_get(host, *name);
        for (size_t i = json_length(list); i-- > 0;) {
            auto_free char *path = path_of(json_at(list, i));
            json_object *move = edit_move_from(edit, path);
            if (move)
                move_item(json_at(list, i), json_get_text(move, "path"));
            else if (edit_mount_at(changes, path))
                json_object_array_del_idx(list, i, 1);
            if ((move || edit_mount_at(changes, path)) && json_get(body, "Volumes"))
                json_object_object_del(json_get(body, "Volumes"), path);
        }
    }
    json_each (change, changes)
        if (json_get(change, "source") && !json_get(change, "from"))
            add_volume(host, json_get_text(change, "source"), json_get_text(change, "path"),
                       json_get_bool(change, "read_only"));
}
