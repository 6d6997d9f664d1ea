#include "reconcile/plan/binds.h"

#include "base/path.h"
#include "reconcile/plan/host_paths.h"

void binds_add_listed(json_object *host_binds, json_object *listed, const struct policy *policy,
                      const char *data_root) {
    const char *name = container_name(listed);
    if (sandbox_app_id(name, container_labels(listed), NULL) || container_is_chore(listed))
        return;
    bool is_app = container_is_app(policy, name, container_labels(listed));
    json_each (mounted, json_get(listed, "Mounts")) {
        auto_free char *source = host_path_read(json_get_text(mounted, "Source"));
        if (!text_is(json_get_text(mounted, "Type"), "bind") || !source)
            continue;
        json_object *bind = json_push_object(host_binds);
        json_set_text(bind, "source", source);
        if (is_app && json_get_bool(mounted, "RW") &&
            !host_path_gives_control(source, data_root, NULL))
            json_set_text(bind, "app", container_id(listed));
    }
}

static bool lies_in(const char *inner, const char *outer) {
    return inner && outer && path_within(inner, outer) && !text_is(inner, outer);
}

static bool can_be_written(const struct mount *mount) {
    return mount->is_writable_in_app && !mount->controls_host;
}

static void consider_outer(json_object *exposed, const char *outer, const char *app_id) {
    const char *so_far = json_get_text_or(exposed, "outer", json_get_text(exposed, "source"));
    if (!app_id || !lies_in(so_far, outer))
        return;
    json_set_text(exposed, "outer", outer);
    json_set_text(exposed, "app", app_id);
}

char *binds_find_outer(json_object *host_binds, const char *path) {
    auto_json *exposed = json_new_object();
    json_set_text(exposed, "source", path);
    json_each (bind, host_binds)
        consider_outer(exposed, json_get_text(bind, "source"), json_get_text(bind, "app"));
    return xstrdup(json_get_text_or(exposed, "outer", path));
}

json_object *binds_find_exposed(json_object *host_binds, const struct mounts *mounts,
                                const char *app_id) {
    json_object *all = json_new_array();
    for (const struct mount *mount = mounts->items; mount < mounts->items + mounts->count;
         mount++) {
        auto_json *exposed = json_new_object();
        json_set_text(exposed, "path", mount->path);
        json_set_text(exposed, "source", mount->host_path);
        for (size_t i = 0; i < mounts->count; i++)
            if (can_be_written(&mounts->items[i]))
                consider_outer(exposed, mounts->items[i].host_path, app_id);
        json_each (bind, host_binds)
            consider_outer(exposed, json_get_text(bind, "source"), json_get_text(bind, "app"));
        if (json_get(exposed, "outer"))
            json_push(all, TAKE(exposed));
    }
    return all;
}

static void write_pin(const struct mount *outer, const char *root, const char *source,
                      struct strings *written, struct wire_out *fields) {
    if (!lies_in(source, outer->host_path))
        return;
    auto_free char *path = path_clean(root, path_below(source, outer->host_path));
    if (strings_have(written, path))
        return;
    strings_add(written, path);
    size_t pin = wire_open(fields, TAG_PIN);
    wire_put_text(fields, TAG_ROOT, root);
    wire_put_text(fields, TAG_PATH, path);
    wire_close(fields, pin);
}

void binds_write_pins(json_object *host_binds, const struct mounts *mounts, bool is_in_app,
                      struct wire_out *fields) {
    auto_strings written = { 0 };
    for (const struct mount *outer = mounts->items; outer < mounts->items + mounts->count;
         outer++) {
        const char *root = is_in_app ? outer->path : outer->is_indirect ? NULL : outer->target;
        if (!root || !can_be_written(outer))
            continue;
        for (size_t i = 0; i < mounts->count; i++)
            write_pin(outer, root, mounts->items[i].host_path, &written, fields);
        json_each (bind, host_binds)
            write_pin(outer, root, json_get_text(bind, "source"), &written, fields);
    }
}
