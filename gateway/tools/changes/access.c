#include "gateway/tools/changes/access.h"

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"

// Lends the app's present mount of the same source at the same path, or NULL.
static const struct mount *find_same(const struct blueprint *blueprint, json_object *noted) {
    const char *path = json_get_text_or(noted, "path", "/");
    const struct mount *mount = mounts_at_path(&blueprint->mounts, path);
    return mount && text_is(mount->path, path) &&
                   text_is(mount->source, json_get_text_or(noted, "source", ""))
               ? mount
               : NULL;
}

static bool is_withheld_anywhere(const struct blueprint *blueprint, json_object *noted) {
    for (size_t i = 0; i < blueprint->mounts.count; i++)
        if (!blueprint->mounts.items[i].target &&
            text_is(blueprint->mounts.items[i].source, json_get_text_or(noted, "source", "")))
            return true;
    return false;
}

bool change_may_see(const struct change *change, const struct blueprint *blueprint,
                    enum scope scope) {
    if (!blueprint)
        return false;
    if (scope >= SCOPE_OPERATE && !blueprint->why_closed)
        return true;
    json_each (noted, change->mounts) {
        const struct mount *mount = find_same(blueprint, noted);
        // What the app no longer has stays visible, unless its owner has since shut keys out.
        if (mount ? !mount->target
                  : is_withheld_anywhere(blueprint, noted) ||
                        blueprint->spec.volumes == VOLUMES_NONE ||
                        mounts_is_secret_path(json_get_text_or(noted, "path", "/")))
            return false;
    }
    return !change->needs_operate;
}

const char *change_why_gone(const struct change *change, const char *app_id) {
    return change->has_layer && !text_is(change->app_id, app_id)
               ? "it was to files of the container itself, which has since been replaced"
               : NULL;
}

int change_choose_role(const struct change *change, const struct blueprint *blueprint,
                       const char *app_id, enum role *role, struct error *err) {
    bool has_layer = change->has_layer;
    if (change_why_gone(change, app_id))
        return error_set(err, ERR_CHANGED_SINCE, "the change cannot be undone, since %s",
                         change_why_gone(change, app_id));
    *role = has_layer ? ROLE_DEBUGGER : ROLE_SANDBOX;
    json_each (noted, change->mounts) {
        const struct mount *mount = find_same(blueprint, noted);
        if (!mount)
            return error_set(
                err, ERR_CHANGED_SINCE,
                "the app no longer has the same mount at %.300s, so nothing was undone",
                json_get_text_or(noted, "path", ""));
        if (!mount->target || mount->read_only)
            *role = ROLE_DEBUGGER;
    }
    return 0;
}

bool change_prefers_debugger(const struct change *change, const struct blueprint *blueprint,
                             enum scope scope) {
    return change->has_writer && !blueprint->why_closed &&
           (scope >= SCOPE_OPERATE || !mounts_withhold_any(&blueprint->mounts));
}

// An entry is chosen if its `order` is set. It needs the other end of its rename, and its folders.
static void choose(struct manifest *manifest, struct change_entry *entry) {
    if (!entry || entry->order)
        return;
    entry->order = 1;
    choose(manifest, entry->origin);
    choose(manifest, entry->moved_to ? manifest_find(manifest, entry->moved_to) : NULL);
    auto_free char *above = path_clean(entry->path, "..");
    struct change_entry *folder = manifest_find(manifest, above);
    if (folder && S_ISDIR(folder->before.mode) && !S_ISDIR(folder->after.mode))
        choose(manifest, folder);
}

int change_narrow(struct manifest *manifest, json_object *paths, struct error *err) {
    for (size_t i = 0; i < manifest->count; i++)
        manifest->entries[i]->order = 0;
    json_each (item, paths) {
        auto_free char *path = path_clean("/", json_as_text(item));
        size_t first, end;
        manifest_find_below(manifest, path, &first, &end);
        if (first == end && !manifest_find(manifest, path))
            return error_set(err, ERR_INVALID,
                             "the change has nothing at %.300s; sandbox_changes lists its paths",
                             path);
        choose(manifest, manifest_find(manifest, path));
        for (; first < end; first++)
            choose(manifest, manifest->entries[first]);
    }
    for (size_t i = manifest->count; json_length(paths) && i-- > 0;)
        if (!manifest->entries[i]->order)
            manifest_remove(manifest, i);
    manifest_sort(manifest);
    return 0;
}

char *change_name_as_app(const struct blueprint *blueprint, const char *path) {
    const struct mount *mount =
        roles[blueprint->role].joins_processes ? NULL : mounts_at_target(&blueprint->mounts, path);
    return mount ? path_clean(mount->path, path_below(path, mount->target)) : xstrdup(path);
}

// Returns the length of its root, or 0 if the sandbox cannot write there.
static size_t place_path(const struct mounts *mounts, char **path) {
    const struct mount *mount = mounts_at_path(mounts, *path);
    if (!mount || !mount->target || mount->read_only)
        return 0;
    xreplace(path, path_clean(mount->target, path_below(*path, mount->path)));
    // An indirect mount's own folder may be among what is restored.
    if (mount->is_indirect) {
        const struct mount *holder = mounts->items;
        while (holder < mounts->items + mounts->count &&
               (!holder->target || holder->is_indirect || !path_within(*path, holder->target)))
            holder++;
        return holder < mounts->items + mounts->count ? strlen(holder->target) : 0;
    }
    return strlen(mount->target);
}

int change_place_paths(struct manifest *manifest, const struct blueprint *blueprint,
                       struct error *err) {
    const struct mounts *mounts = &blueprint->mounts;
    for (size_t i = 0; i < manifest->count && !roles[blueprint->role].joins_processes; i++) {
        struct change_entry *entry = manifest->entries[i];
        if (!(entry->root_length = place_path(mounts, &entry->path)) ||
            (entry->moved_to && !place_path(mounts, &entry->moved_to)))
            return error_set(
                err, ERR_FORBIDDEN,
                "the %s cannot write %.300s, so nothing was undone; sandbox_status says why",
                roles[blueprint->role].noun, entry->path);
        if (entry->twin && !place_path(mounts, &entry->twin))
            xreplace(&entry->twin, NULL);
    }
    manifest_sort(manifest);
    return 0;
}
