#include "gateway/compose/proof.h"

#include "base/text.h"
#include "base/units.h"
#include "gateway/compose/wishes.h"

static void drop_if_empty(json_object *holder, const char *key) {
    json_object *value = json_get(holder, key);
    if (json_is_object(holder) && !json_first_member(value) && !json_length(value))
        json_object_object_del(holder, key);
}

static void drop_field(json_object *holder, json_object *path, size_t depth) {
    const char *key = json_as_text(json_at(path, depth));
    if (!json_is_object(holder))
        return;
    if (depth + 1 == json_length(path)) {
        json_object_object_del(holder, key);
        return;
    }
    drop_field(json_get(holder, key), path, depth + 1);
    drop_if_empty(holder, key);
}

static void drop_mount(json_object *service, const char *path) {
    json_object *mounts = json_get(service, "volumes");
    for (size_t i = json_length(mounts); path && i-- > 0;)
        if (text_is(json_get_text(json_at(mounts, i), "target"), path))
            json_object_array_del_idx(mounts, i, 1);
    drop_if_empty(service, "volumes");
}

static void drop_wished(json_object *config, json_object *wish) {
    json_object *service = wishes_service(config, wish), *mount = json_get(wish, "mount");
    if (json_get(wish, "path"))
        drop_field(service, json_get(wish, "path"), 0);
    drop_mount(service, json_get_text(mount, "path"));
    if (json_get(wish, "network") && json_is_object(json_get(service, "networks")))
        json_object_object_del(json_get(service, "networks"), json_get_text(wish, "network"));
}

// A mount that moves must be the same in all else, so the old config gets that move.
static void move_mounts(json_object *config, json_object *wishes) {
    auto_json *moves = json_new_array();
    json_each (wish, wishes)
        json_push(moves,
                  json_object_get(wishes_mount_at(wishes_service(config, wish),
                                                  json_get_text(json_get(wish, "mount"), "from"))));
    for (size_t i = 0; i < json_length(moves); i++)
        if (json_at(moves, i))
            json_set_shared(json_at(moves, i), "target",
                            json_get(json_get(json_at(wishes, i), "mount"), "path"));
}

// The config lists a volume or a network only while a service uses it, and services are compared.
static void drop_unshared(json_object *one, json_object *other, const char *section) {
    json_object *kept = json_new_object();
    json_each_member (member, json_get(one, section))
        if (json_get(json_get(other, section), json_member_key(member)))
            json_set_shared(kept, json_member_key(member), json_member_value(member));
    json_set(one, section, kept);
}

static void find_strays(json_object *before, json_object *after, json_object *strays) {
    if (json_object_equal(before, after))
        return;
    if (!json_is_object(before) || !json_is_object(after)) {
        json_push_text(strays, json_as_text(after) ? json_as_text(after) : json_line(after));
        return;
    }
    json_each_member (member, after)
        find_strays(json_get(before, json_member_key(member)), json_member_value(member), strays);
}

// `compose config` lets these pass, and `compose up` does not.
static int check_startable(json_object *service, struct error *err) {
    double swap = json_get(service, "memswap_limit")
                      ? json_object_get_double(json_get(service, "memswap_limit"))
                      : 0;
    if (swap > 0 && swap < json_object_get_double(json_get(service, "mem_limit")))
        return error_set(err, ERR_INVALID, "its memswap_limit would be below its memory");
    if (json_get(service, "cpus") &&
        (json_get(service, "cpu_quota") || json_get(service, "cpu_period")))
        return error_set(err, ERR_INVALID, "it limits its CPUs with cpu_quota");
    return 0;
}

static bool has_same_moved_mount(json_object *old, json_object *new, json_object *wish) {
    const char *path = json_get_text(json_get(wish, "mount"), "path");
    json_object *moved = wishes_mount_at(wishes_service(new, wish), path);
    bool is_same = !json_get(json_get(wish, "mount"), "from");
    json_each (mount, json_get(wishes_service(old, wish), "volumes"))
        is_same |= json_object_equal(mount, moved);
    return is_same;
}

int proof_check(json_object *before, json_object *after, json_object *wishes, json_object *strays,
                struct error *err) {
    auto_json *old = json_copy(before), *new = json_copy(after);
    move_mounts(old, wishes);
    json_each (wish, wishes) {
        if (!wish_holds(wish, new) || !has_same_moved_mount(old, new, wish))
            return error_set(err, ERR_INVALID,
                             "service %.100s would not end up with the asked value, which "
                             "something else in the files overrides",
                             json_get_text(wish, "service"));
        if (check_startable(wishes_service(new, wish), err) < 0)
            return -1;
    }
    json_each (wish, wishes) {
        drop_wished(old, wish);
        drop_wished(new, wish);
    }
    for (const char *const *section = WORDS("volumes", "networks"); *section; section++) {
        drop_unshared(old, new, *section);
        drop_unshared(new, old, *section);
    }
    find_strays(old, new, strays);
    return json_object_equal(old, new)
               ? 0
               : error_set(err, ERR_INVALID,
                           "the edit would change more than was asked, since another service or "
                           "field shares the value");
}
