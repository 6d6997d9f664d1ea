#include "reconcile/plan/mounts.h"

#include <string.h>

#include "base/path.h"
#include "common/wire/paths.h"
#include "reconcile/plan/host_paths.h"

// These lists are published in docs/mounts.md.

// The toolbox needs all that is in these...
static const char *const system_trees[] = {
    "/bin",          "/sbin",        "/lib",         "/lib64",   "/usr/bin", "/usr/sbin",
    "/usr/lib",      "/usr/lib64",   "/usr/libexec", "/etc/apk", "/etc/apt", "/etc/alternatives",
    "/var/lib/dpkg", "/var/lib/apt", "/proc",        "/sys",     "/dev",     "/sandbox",
    "/.sidebox",     NULL,
};
// ...and these themselves, though a mount may lie below them.
static const char *const system_paths[] = {
    "/etc/passwd",    "/etc/group",
    "/etc/localtime", "/etc/ssl/certs",
    "/usr/local/bin", "/usr/local/lib",
    "/usr/share",     "/var/cache",
    "/run",           "/var/run",
    "/var/lock",      "/root",
    "/tmp",           NULL,
};

static const char *const SWAPPABLE =
    "its source lies in another, writable bind, where a job could swap it for a link";

static const char *const HOLDS_FILE =
    "this Engine fails on a file that is mounted inside a read-only mount, as 29.5.1 to 29.8.1 do; "
    "upgrade it, and then call sandbox_reset";
static bool overlap(const char *a, const char *b) {
    return b && (path_within(a, b) || path_within(b, a));
}

bool mounts_is_secret_path(const char *path) {
    return path_within_any(path, WORDS("/run/secrets", "/var/run/secrets"));
}

bool mounts_is_network_file(const char *path) {
    return text_is_one_of(path, WORDS("/etc/hosts", "/etc/resolv.conf", "/etc/hostname"));
}

static json_object *options_of(json_object *mounted, const struct mount_facts *facts) {
    return json_get(json_get(facts->volumes, json_get_text_or(mounted, "Name", "")), "Options");
}

// The path on the host that an operator chose for a bind or a local volume, or NULL.
static char *chosen_path(json_object *mounted, const struct mount_facts *facts) {
    const char *path = text_is(json_get_text(mounted, "Type"), "bind")
                           ? json_get_text(mounted, "Source")
                           : json_get_text(options_of(mounted, facts), "device");
    return host_path_read(path);
}

static bool gives_control(const char *host_path, const struct mount_facts *facts) {
    return host_path_gives_control(host_path, facts->data_root, facts->engine_socket);
}

static bool lies_in_writable_bind(const char *source, const struct mount_facts *facts) {
    json_each (other, json_get(facts->app, "Mounts")) {
        auto_free char *outer = json_get_bool(other, "RW") ? chosen_path(other, facts) : NULL;
        if (outer && path_within(source, outer) && !text_is(source, outer) &&
            !(roles[facts->role].only_scouts && gives_control(outer, facts)))
            return true;
    }
    return false;
}

// A subpath and a bind's options show only in what was asked for, not in what was mounted.
static json_object *asked_for(const char *path, const char *options,
                              const struct mount_facts *facts) {
    json_each (asked, facts->asked) {
        auto_free char *target = path_clean("/", json_get_text_or(asked, "Target", ""));
        if (text_is(target, path) && json_first_member(json_get(asked, options)))
            return json_get(asked, options);
    }
    return NULL;
}

static const char *judge_volume(struct mount *mount, json_object *mounted,
                                const struct mount_facts *facts) {
    if (facts->volumes_from_is_gone)
        return "the app got its volumes from a container that has been removed, so it is not known "
               "whether it has all of this volume or only one folder";
    const char *subpath =
        json_get_text_or(asked_for(mount->path, "VolumeOptions", facts), "Subpath", "");
    subpath = *subpath ? subpath : NULL;
    bool has_path = text_is(json_get_text(mounted, "Driver"), "local") && !subpath &&
                    text_starts(mount->source, "/");
    if (!roles[facts->role].gets_mounted_volumes)
        return has_path && !json_first_member(options_of(mounted, facts))
                   ? NULL
                   : "a rescue container gets only plain local volumes";
    if (!facts->share_by_name)
        return has_path ? NULL
                        : "this volume cannot be bound by its path; --volume-sharing volume would "
                          "share it";
    mount->volume = xstrdup(json_get_text_or(mounted, "Name", ""));
    mount->subpath = xstrdup(subpath);
    return NULL;
}

// Returns why the mount is withheld, or NULL.
static const char *judge(struct mount *mount, json_object *mounted,
                         const struct mount_facts *facts) {
    const char *chosen = mount->host_path;
    bool is_bind = text_is(mount->type, "bind");
    if (!is_bind && !text_is(mount->type, "volume"))
        return "only binds and volumes can be shared";
    mount->controls_host =
        host_path_is_socket(mount->path) || (chosen ? gives_control(chosen, facts) : is_bind);
    if (mount->controls_host)
        return "it would give control of the host";
    mount->controls_host =
        json_get_bool(facts->sockets, json_get_text_or(mounted, "Destination", ""));
    if (mount->controls_host)
        return "it may be a socket, and Docker Desktop does not say whose";
    if (mounts_is_secret_path(mount->path) && !facts->spec->secrets)
        return "it is a secret; the label sandbox.secrets would share it";
    if (facts->spec->volumes == VOLUMES_NONE)
        return "the label sandbox.volumes is none";
    if (is_bind && lies_in_writable_bind(chosen, facts))
        return SWAPPABLE;
    return is_bind ? NULL : judge_volume(mount, mounted, facts);
}

static struct mount *add_mount(struct mounts *mounts, const char *path, const char *type) {
    mounts->items = must(reallocarray(mounts->items, mounts->count + 1, sizeof *mounts->items));
    struct mount *mount = &mounts->items[mounts->count++];
    *mount = (struct mount){ .path = path_clean("/", path), .type = "other" };
    for (const char *const *known = WORDS("bind", "volume", "tmpfs"); *known; known++)
        if (text_is(type, *known))
            mount->type = *known;
    return mount;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(((const struct mount *)a)->path, ((const struct mount *)b)->path);
}

static bool covers_the_toolbox(const char *path) {
    for (const char *const *tree = system_trees; *tree; tree++)
        if (overlap(path, *tree))
            return true;
    for (const char *const *needed = system_paths; *needed; needed++)
        if (path_within(*needed, path))
            return true;
    return false;
}

static const struct mount *outer_mount(const struct mounts *mounts, const struct mount *inner) {
    struct mounts before = { mounts->items, (size_t)(inner - mounts->items) };
    return mounts_at_path(&before, inner->path);
}

// The Engine would make its mount point in the shared one, which is the app's data.
static bool lies_in_covered(const struct mounts *mounts, const struct mount *inner) {
    const struct mount *outer = outer_mount(mounts, inner);
    if (!outer || outer->target)
        return false;
    while (outer && !outer->target)
        outer = outer_mount(mounts, outer);
    return outer;
}

static bool lies_in_moved(const struct mounts *mounts, const struct mount *inner) {
    for (const struct mount *outer = mounts->items; outer < inner; outer++)
        if (text_starts(outer->target, MOUNTS_MOVED_TO) && outer->reason &&
            path_within(inner->path, outer->path))
            return true;
    return false;
}

// Some Engines cannot put the runner into a container that has a mount below an absolute link.
static char *past_usual_links(const char *path) {
    if (path_within(path, "/var/run"))
        return xformat("/run/%s", path_below(path, "/var/run"));
    return path_within(path, "/var/lock") ? xformat("/run/lock/%s", path_below(path, "/var/lock"))
                                          : xstrdup(path);
}

static void place(struct mounts *mounts) {
    bool any_moved = false;
    for (size_t i = 0; i < mounts->count; i++)
        any_moved |= !mounts->items[i].reason && covers_the_toolbox(mounts->items[i].path);
    for (size_t i = 0; i < mounts->count; i++) {
        struct mount *mount = &mounts->items[i];
        if (!mount->reason && lies_in_covered(mounts, mount))
            mount->reason = "it lies in a withheld mount, inside a shared one";
        if (mount->reason)
            continue;
        // Left in place, a mount over the moved ones would get their mount points made in it.
        if (covers_the_toolbox(mount->path) || (any_moved && overlap(mount->path, MOUNTS_MOVED_TO)))
            mount->reason = "it would cover the toolbox's own files";
        else if (lies_in_moved(mounts, mount))
            mount->reason = "it lies in a mount that was moved";
        mount->target = mount->reason ? xformat(MOUNTS_MOVED_TO "%s", mount->path)
                                      : past_usual_links(mount->path);
        if (!mount->reason && !text_is(mount->target, mount->path))
            mount->reason = "in most images its own path is a link to this one";
    }
}

// Lends the shared bind in which the sandbox already has a mount's source, or NULL.
static const struct mount *find_holder(const struct mounts *mounts, const struct mount *inner) {
    for (const struct mount *outer = mounts->items; outer < mounts->items + mounts->count;
         outer++) {
        if (!outer->target || outer->is_indirect || !text_is(outer->type, "bind") ||
            !path_within(inner->host_path, outer->host_path))
            continue;
        auto_free char *path =
            path_clean(outer->path, path_below(inner->host_path, outer->host_path));
        const struct mount *there = mounts_at_path(mounts, path);
        // A read-only mount over its own source is there to protect that.
        if (there == outer || (there == inner && outer_mount(mounts, inner) == outer &&
                               (outer->read_only || !inner->read_only)))
            return outer;
    }
    return NULL;
}

// A bind that a job could redirect is never made. But its files are in the bind that holds its
// source.
static void place_indirectly(struct mounts *mounts) {
    for (size_t i = 0; i < mounts->count; i++) {
        struct mount *mount = &mounts->items[i];
        const struct mount *holder = mount->reason == SWAPPABLE ? find_holder(mounts, mount) : NULL;
        if (!holder)
            continue;
        mount->target = path_clean(holder->target, path_below(mount->host_path, holder->host_path));
        mount->is_indirect = true;
        mount->read_only = holder->read_only;
        mount->reason = text_is(mount->target, mount->path)
                            ? NULL
                            : "it is reached through the mount that holds its source";
    }
}

// Only the outermost, since one within another may itself have been swapped.
static void plan_for_scout(struct mounts *mounts, const struct mount_facts *facts) {
    json_each (mounted, json_get(facts->app, "Mounts")) {
        auto_free char *source = json_get_bool(mounted, "RW") ? chosen_path(mounted, facts) : NULL;
        auto_free char *target = source ? xformat(PATH_SCOUTED "%s", source) : NULL;
        if (!source || lies_in_writable_bind(source, facts) || gives_control(source, facts) ||
            mounts_at_path(mounts, target))
            continue;
        struct mount *mount = add_mount(mounts, target, "bind");
        mount->target = TAKE(target);
        mount->source = text_is(json_get_text(mounted, "Type"), "bind")
                            ? xstrdup(json_get_text(mounted, "Source"))
                            : TAKE(source);
        mount->read_only = true;
    }
}

void mounts_plan(struct mounts *mounts, const struct mount_facts *facts) {
    *mounts = (struct mounts){ 0 };
    if (roles[facts->role].only_scouts) {
        plan_for_scout(mounts, facts);
        return;
    }
    json_each (mounted, json_get(facts->app, "Mounts")) {
        struct mount *mount = add_mount(mounts, json_get_text_or(mounted, "Destination", ""),
                                        json_get_text(mounted, "Type"));
        mount->source = xstrdup(json_get_text_or(mounted, "Source", ""));
        mount->host_path = chosen_path(mounted, facts);
        mount->is_writable_in_app = json_get_bool(mounted, "RW");
        mount->name = xstrdup(json_get_text(mounted, "Name"));
        mount->read_only = !json_get_bool(mounted, "RW") || facts->spec->volumes != VOLUMES_RW ||
                           mounts_is_network_file(mount->path);
        // Older Engines and kernels leave the mounts below a read-only one writable.
        mount->is_flat =
            json_get_bool(asked_for(mount->path, "BindOptions", facts), "NonRecursive") ||
            (mount->read_only && json_get_bool(mounted, "RW"));
        mount->is_file = text_is(mount->type, "bind") && strchr(path_name(mount->path), '.');
        mount->reason = judge(mount, mounted, facts);
    }
    json_each_member (member, json_get(json_get(facts->app, "HostConfig"), "Tmpfs"))
        add_mount(mounts, json_member_key(member), "tmpfs")->reason =
            "only binds and volumes can be shared";
    if (mounts->count)
        qsort(mounts->items, mounts->count, sizeof *mounts->items, compare_paths);
    place(mounts);
    place_indirectly(mounts);
}

// Lends the sandbox's innermost mount that holds a path, or NULL.
static json_object *mounted_over(json_object *sandbox, const char *path) {
    json_object *innermost = NULL;
    json_each (mounted, json_get(sandbox, "Mounts")) {
        const char *destination = json_get_text_or(mounted, "Destination", "");
        if (path_within(path, destination) &&
            strlen(destination) > strlen(json_get_text_or(innermost, "Destination", "")))
            innermost = mounted;
    }
    return innermost;
}

static bool sandbox_has(json_object *sandbox, const char *prefix, const struct mount *mount) {
    auto_free char *target = xformat("%s%s", prefix, mount->target);
    json_object *mounted = mounted_over(sandbox, target);
    bool is_cover = text_is(json_get_text(mounted, "Type"), "tmpfs") ||
                    text_is(json_get_text(mounted, "Source"), "/dev/null");
    return mounted && !is_cover &&
           (mount->is_indirect || text_is(json_get_text(mounted, "Destination"), target));
}

static void withhold(struct mount *mount, const char *reason) {
    xreplace(&mount->target, NULL);
    mount->is_indirect = false;
    mount->reason = text_is(mount->type, "volume") && !mount->volume
                        ? "the Engine could not bind its folder when the sandbox was made, as on "
                          "Docker Desktop, or the settings differed; try sandbox_reset, with "
                          "--volume-sharing volume if need be"
                        : reason;
}

void mounts_confirm(struct mounts *mounts, json_object *sandbox, const char *prefix) {
    const char *holders = json_get_text_or(container_labels(sandbox), LABEL_UNNESTED, "");
    for (size_t i = 0; sandbox && i < mounts->count; i++) {
        struct mount *mount = &mounts->items[i];
        auto_free char *line = xformat("\n%s\n", mount->path);
        if (!mount->target || sandbox_has(sandbox, prefix, mount))
            continue;
        withhold(mount, "when this sandbox was made, its source was missing or the settings "
                        "differed; try sandbox_reset");
        if (strstr(holders, line))
            mount->reason = HOLDS_FILE;
    }
}

// Lends the shared mount in which a path of the sandbox's would need a mount point, or NULL.
static struct mount *find_holder_of(const struct mounts *mounts, const char *target) {
    struct mount *holder = NULL;
    for (struct mount *mount = mounts->items; mount < mounts->items + mounts->count; mount++)
        if (mount->target && !mount->is_indirect && path_within(target, mount->target) &&
            !text_is(target, mount->target))
            holder = mount;
    return holder;
}

bool mounts_nest_in_read_only(const struct mounts *mounts) {
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        auto_free char *cover = mounts_cover(mounts, mount);
        const char *target = cover ? cover : mount->is_indirect ? NULL : mount->target;
        const struct mount *holder = target ? find_holder_of(mounts, target) : NULL;
        if (holder && holder->read_only)
            return true;
    }
    return false;
}

bool mounts_withhold_holder(struct mounts *mounts, const char *target) {
    struct mount *holder = find_holder_of(mounts, target);
    auto_free char *gone = holder ? TAKE(holder->target) : NULL;
    for (struct mount *mount = mounts->items; holder && mount < mounts->items + mounts->count;
         mount++) {
        bool goes_too = mount->target && (mount->is_indirect ? path_within(mount->target, gone)
                                                             : lies_in_covered(mounts, mount));
        if (mount != holder && !goes_too)
            continue;
        withhold(mount, NULL);
        mount->reason = HOLDS_FILE;
    }
    return holder;
}

char *mounts_list_holders(const struct mounts *mounts) {
    struct buf list = { 0 };
    for (size_t i = 0; i < mounts->count; i++)
        if (mounts->items[i].reason == HOLDS_FILE)
            buf_format(&list, "\n%s\n", mounts->items[i].path);
    return buf_take(&list);
}

bool mounts_withhold_missing(struct mounts *mounts, const char *complaint) {
    bool found = false;
    for (size_t i = 0; i < mounts->count; i++) {
        struct mount *mount = &mounts->items[i];
        const char *reason =
            mount->target ? host_path_find_complaint(mount->source, complaint) : NULL;
        if (reason) {
            withhold(mount, reason);
            found = true;
        }
    }
    return found;
}

char *mounts_cover(const struct mounts *mounts, const struct mount *mount) {
    const struct mount *outer =
        mount->target && !mount->is_indirect ? NULL : outer_mount(mounts, mount);
    if (!outer || !outer->target)
        return NULL;
    auto_free char *path = path_clean(outer->target, path_below(mount->path, outer->path));
    return text_is(path, mount->target) ? NULL : TAKE(path);
}

const struct mount *mounts_find_movable(const struct mounts *mounts) {
    const struct mount *movable = NULL;
    bool withholds = false;
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i], *outer = outer_mount(mounts, mount);
        if (text_is(mount->type, "tmpfs"))
            continue;
        withholds |= !mount->target || mount->is_indirect;
        // A mount point itself cannot be renamed.
        if (outer && outer->target && !outer->read_only &&
            strchr(path_below(mount->path, outer->path), '/'))
            movable = mount;
    }
    return withholds ? movable : NULL;
}

bool mounts_withhold_any(const struct mounts *mounts) {
    for (size_t i = 0; i < mounts->count; i++)
        if (!mounts->items[i].target || mounts->items[i].is_indirect)
            return true;
    return false;
}

bool mounts_have_host_path(const struct mounts *mounts) {
    for (size_t i = 0; i < mounts->count; i++)
        if (mounts->items[i].host_path)
            return true;
    return false;
}

bool mounts_name_volume(const struct mounts *mounts) {
    for (size_t i = 0; i < mounts->count; i++)
        if (mounts->items[i].volume)
            return true;
    return false;
}

static const struct mount *innermost(const struct mounts *mounts, const char *path,
                                     bool by_target) {
    for (size_t i = mounts->count; i-- > 0;) {
        const char *root = by_target ? mounts->items[i].target : mounts->items[i].path;
        if (root && path_within(path, root))
            return &mounts->items[i];
    }
    return NULL;
}

const struct mount *mounts_at_path(const struct mounts *mounts, const char *path) {
    return innermost(mounts, path, false);
}

const struct mount *mounts_at_target(const struct mounts *mounts, const char *path) {
    return innermost(mounts, path, true);
}

bool mounts_is_lasting(const struct mounts *mounts, const char *path) {
    const struct mount *mount = mounts_at_path(mounts, path);
    mount = mount ? mount : mounts_at_target(mounts, path);
    return mount && !text_is(mount->type, "tmpfs");
}

void mounts_free(struct mounts *mounts) {
    for (size_t i = 0; i < mounts->count; i++) {
        struct mount *mount = &mounts->items[i];
        free(mount->path);
        free(mount->target);
        free(mount->source);
        free(mount->host_path);
        free(mount->name);
        free(mount->volume);
        free(mount->subpath);
    }
    free(mounts->items);
    *mounts = (struct mounts){ 0 };
}
