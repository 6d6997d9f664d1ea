#include "gateway/configure/edit.h"

#include <string.h>

#include "base/text.h"
#include "docker/inspect.h"
#include "gateway/history/setup.h"

static bool same_words(json_object *one, json_object *other) {
    return json_length(one) ? json_object_equal(one, other) : !json_length(other);
}

bool edit_inherits_entrypoint(json_object *entrypoint, json_object *command, json_object *image) {
    json_object *usual = json_get(image, "Config");
    return same_words(entrypoint, json_get(usual, "Entrypoint")) &&
           (json_length(command) || !json_length(json_get(usual, "Cmd")));
}

json_object *edit_read_variables(json_object *list) {
    json_object *variables = json_new_object();
    json_each (item, list) {
        const char *text = json_as_text(item) ? json_as_text(item) : "", *sign = strchr(text, '=');
        auto_free char *name = xstrndup(text, strcspn(text, "="));
        json_set(variables, name, sign ? json_new_bytes(sign + 1, strlen(sign + 1)) : NULL);
    }
    return variables;
}

static json_object *without_inherited(json_object *members, json_object *inherited) {
    json_object *own = json_new_object();
    json_each_member (member, members)
        if (!json_object_equal(json_member_value(member),
                               json_get(inherited, json_member_key(member))))
            json_set(own, json_member_key(member), json_object_get(json_member_value(member)));
    return own;
}

json_object *edit_own_of_setup(json_object *setup, json_object *image) {
    json_object *own = json_new_object(), *usual = json_get(image, "Config"),
                *command = json_get(setup, "command");
    for (const char *const *name = WORDS("image", "image_id", "mounts", EDIT_LIMITS); *name; name++)
        json_set_shared(own, *name, json_get(setup, *name));
    auto_json *variables = edit_read_variables(json_get(setup, "env")),
              *inherited = edit_read_variables(json_get(usual, "Env"));
    json_set(own, "env", without_inherited(variables, inherited));
    json_set(own, "healthcheck",
             without_inherited(json_get(setup, "healthcheck"), json_get(usual, "Healthcheck")));
    bool is_inherited = edit_inherits_entrypoint(json_get(setup, "entrypoint"), command, image) &&
                        same_words(command, json_get(usual, "Cmd"));
    json_set(own, "command",
             is_inherited || !json_length(command) ? json_new_array() : json_object_get(command));
    json_object *networks = json_set_object(own, "networks");
    json_each (name, json_get(setup, "networks"))
        json_set_bool(networks, json_object_get_string(name), true);
    return own;
}

json_object *edit_own_of_app(json_object *app, json_object *image) {
    auto_json *setup = setup_read(app, NULL);
    json_object *own = edit_own_of_setup(setup, image), *host = json_get(app, "HostConfig");
    json_set_int(own, "swap", json_get_int(host, "MemorySwap"));
    json_each (limit, json_get(host, "Ulimits"))
        if (text_is(json_get_text(limit, "Name"), "nofile"))
            json_set_int(own, "most_files", json_get_int(limit, "Hard"));
    return own;
}

json_object *edit_mount_at(json_object *mounts, const char *path) {
    json_each (mount, mounts)
        if (path && text_is(json_get_text(mount, "path"), path))
            return mount;
    return NULL;
}

json_object *edit_move_from(json_object *edit, const char *path) {
    json_each (mount, json_get(edit, "mounts"))
        if (text_is(json_get_text(mount, "from"), path))
            return mount;
    return NULL;
}

static json_object *push_copy(json_object *mounts, json_object *mount) {
    json_object *copy = json_push_object(mounts);
    for (const char *const *name = WORDS("path", "type", "source", "read_only"); *name; name++)
        json_set_shared(copy, *name, json_get(mount, *name));
    return copy;
}

json_object *edit_apply_mounts(json_object *edit, json_object *mounts) {
    json_object *after = json_new_array();
    json_each (mount, mounts) {
        const char *path = json_get_text_or(mount, "path", "");
        if (!edit_mount_at(json_get(edit, "mounts"), path) && !edit_move_from(edit, path))
            json_push(after, json_object_get(mount));
    }
    json_each (mount, json_get(edit, "mounts"))
        if (json_get(mount, "source"))
            push_copy(after, mount);
    json_sort(after);
    return after;
}

static bool is_volume(json_object *mount) {
    return text_is(json_get_text(mount, "type"), "volume");
}

static bool is_anonymous(json_object *mount) {
    return is_volume(mount) && text_is_hex(json_get_text(mount, "source"), ID_LENGTH);
}

static bool same_source(json_object *one, json_object *other) {
    return one && other && json_object_equal(json_get(one, "type"), json_get(other, "type")) &&
           json_object_equal(json_get(one, "source"), json_get(other, "source"));
}

static json_object *find_displaced(json_object *edit, json_object *have, json_object *want,
                                   json_object *wanted) {
    json_each (mount, have) {
        const char *path = json_get_text_or(mount, "path", "");
        if (json_get(mount, "source") && same_source(mount, wanted) &&
            !same_source(mount, edit_mount_at(want, path)) && !edit_move_from(edit, path))
            return mount;
    }
    return NULL;
}

// With `left`, the lists are of two containers. Each of those may have anonymous volumes of its
// own, and the present ones hold the present data.
static void set_mounts_between(json_object *edit, json_object *have, json_object *want,
                               json_object *left) {
    json_object *changes = json_set_array(edit, "mounts");
    json_each (wanted, want) {
        json_object *there = edit_mount_at(have, json_get_text(wanted, "path")),
                    *displaced = find_displaced(edit, have, want, wanted);
        if (same_source(there, wanted) ||
            (left && is_anonymous(wanted) && !displaced && (!there || is_anonymous(there))))
            continue;
        if (displaced)
            json_set_shared(push_copy(changes, wanted), "from", json_get(displaced, "path"));
        else if (is_volume(wanted) && (!there || is_volume(there) || !left))
            push_copy(changes, wanted);
        else if (left)
            json_push_new(left, json_get(wanted, "path"));
    }
    json_each (mount, have) {
        const char *path = json_get_text_or(mount, "path", "");
        if (edit_mount_at(want, path) || edit_move_from(edit, path) ||
            (left && is_anonymous(mount)))
            continue;
        if (is_volume(mount))
            json_set_text(json_push_object(changes), "path", path);
        else if (left)
            json_push_new(left, json_get(mount, "path"));
    }
    if (!json_length(changes))
        json_object_object_del(edit, "mounts");
}

// `absent` is what stands for a member that is to go.
static void set_members_between(json_object *edit, const char *name, json_object *own,
                                json_object *wanted, json_object *absent) {
    json_object *have = json_get(own, name), *want = json_get(wanted, name);
    auto_json *changes = without_inherited(want, have);
    json_each_member (member, have)
        if (json_member_value(member) && !json_get(want, json_member_key(member)))
            json_set(changes, json_member_key(member), json_object_get(absent));
    if (json_first_member(changes))
        json_set_shared(edit, name, changes);
}

static json_object *number_or_zero(json_object *own, const char *name) {
    return json_get(own, name) ? json_object_get(json_get(own, name)) : json_object_new_int(0);
}

json_object *edit_between(json_object *own, json_object *wanted, json_object *left) {
    json_object *edit = json_new_object();
    auto_json *off = json_object_new_boolean(false);
    if (!json_object_equal(json_get(own, "image_id"), json_get(wanted, "image_id"))) {
        json_set_shared(edit, "image", json_get(wanted, "image"));
        json_set_shared(edit, "image_id", json_get(wanted, "image_id"));
    }
    for (const char *const *name = WORDS(EDIT_LIMITS); *name; name++)
        if (json_get_number(own, *name) != json_get_number(wanted, *name))
            json_set(edit, *name, number_or_zero(wanted, *name));
    if (!same_words(json_get(own, "command"), json_get(wanted, "command")))
        json_set_shared(edit, "command", json_get(wanted, "command"));
    set_members_between(edit, "env", own, wanted, NULL);
    set_members_between(edit, "healthcheck", own, wanted, NULL);
    set_members_between(edit, "networks", own, wanted, off);
    set_mounts_between(edit, json_get(own, "mounts"), json_get(wanted, "mounts"), left);
    return edit;
}

// The Engine's `swap` counts the memory too. Twice the memory is its default, which follows along.
void edit_complete(json_object *edit, json_object *own) {
    int64_t memory = json_get_int(edit, "memory"), files = json_get_int(edit, "open_files"),
            old_memory = json_get_int(own, "memory"), old_swap = json_get_int(own, "swap"),
            old_most = json_get_int(own, "most_files");
    bool is_swap_chosen = old_swap > 0 && old_swap != 2 * old_memory;
    if (json_get(edit, "memory") && !json_get(edit, "swap") && is_swap_chosen &&
        (!memory || memory > old_swap))
        json_set_int(edit, "swap", memory ? memory + old_swap - old_memory : 0);
    if (json_get(edit, "open_files") && !json_get(edit, "most_files"))
        json_set_int(edit, "most_files",
                     files && old_most > json_get_int(own, "open_files") && old_most > files
                         ? old_most
                         : files);
}

static json_object *mounts_at_paths(json_object *changes, json_object *mounts) {
    json_object *found = json_new_array();
    json_each (change, changes)
        json_push(found, json_object_get(edit_mount_at(mounts, json_get_text(change, "path"))));
    return found;
}

json_object *edit_values(json_object *edit, json_object *own) {
    json_object *values = json_new_object();
    json_each_member (field, edit) {
        const char *name = json_member_key(field);
        json_object *now = json_get(own, name);
        if (text_is(name, "mounts")) {
            json_set(values, name, mounts_at_paths(json_member_value(field), now));
        } else if (json_is_object(json_member_value(field))) {
            json_object *members = json_set_object(values, name);
            json_each_member (member, json_member_value(field)) {
                const char *key = json_member_key(member);
                json_set(members, key,
                         text_is(name, "networks")
                             ? json_object_new_boolean(json_get_bool(now, key))
                             : json_object_get(json_get(now, key)));
            }
        } else {
            json_set(values, name, number_or_zero(own, name));
        }
    }
    return values;
}

json_object *edit_reverse(json_object *edit, json_object *own) {
    json_object *reverse = edit_values(edit, own);
    auto_json *after = edit_apply_mounts(edit, json_get(own, "mounts"));
    set_mounts_between(reverse, after, json_get(own, "mounts"), NULL);
    return reverse;
}
