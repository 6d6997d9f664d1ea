// Which of an app's mounts its sandbox gets, and where. Pure functions.
#pragma once

#include "reconcile/plan/identity.h"
#include "reconcile/plan/labels.h"

#define MOUNTS_MOVED_TO "/mnt/app"

struct mount {
    char *path;             // in the app
    char *target;           // in the sandbox; NULL if it is withheld
    const char *reason;     // why it is withheld or moved, or NULL
    char *source;           // on the host
    char *host_path;        // that its owner chose, for a bind or a volume with a device; or NULL
    char *name;             // of a volume
    char *volume, *subpath; // set if it is to be mounted by name
    const char *type;       // "bind", "volume", "tmpfs" or "other"
    bool read_only, is_writable_in_app, controls_host;
    bool is_flat; // without the host's mounts below its source
    bool is_file; // a guess, until a create has asked
    // It has no mount of its own in the sandbox: its target is its source, within another mount.
    bool is_indirect;
};

// Sorted by path, so a mount comes after those that it lies in.
struct mounts {
    struct mount *items;
    size_t count;
};

struct mount_facts {
    json_object *app;                      // inspected
    json_object *asked;                    // its HostConfig.Mounts, and its volume holders'
    bool volumes_from_is_gone;             // one of those is gone
    json_object *volumes;                  // its local volumes, inspected, by name
    const char *data_root, *engine_socket; // either may be NULL

    const struct spec *spec;
    bool share_by_name;
    enum role role;
    const char *host_network; // why the app counts as on the host's network, or NULL
    json_object *sockets;     // true by destination, for the opaque binds that may be sockets
    bool network_is_gone;
    bool remaps_users; // the Engine, with userns-remap
};

void mounts_plan(struct mounts *mounts, const struct mount_facts *facts);

// Withholds what an existing sandbox, made with other settings, does not have.
// `prefix` is what its container has before each target.
void mounts_confirm(struct mounts *mounts, json_object *sandbox, const char *prefix);

// Withholds the mounts whose source ends `complaint`, and returns whether there were any.
bool mounts_withhold_missing(struct mounts *mounts, const char *complaint);

// These are for Engines that fail on a file inside a read-only mount (docker/archive.h).
// Whether the sandbox would have a bind or a cover there.
bool mounts_nest_in_read_only(const struct mounts *mounts);
// Withholds the mount that holds this path of the sandbox's, and returns whether there was one.
bool mounts_withhold_holder(struct mounts *mounts, const char *target);
// The paths of the mounts that were so withheld, as a label for mounts_confirm. The caller frees
// it.
char *mounts_list_holders(const struct mounts *mounts);

// A withheld mount that lies in a shared one hides or protects what is under it, and so must the
// sandbox. Gives the sandbox's path that needs covering, which the caller frees, or NULL.
char *mounts_cover(const struct mounts *mounts, const struct mount *mount);

// The Engine makes an app's mounts anew for each archive request. So a job that can swap a folder
// on the way to one can have a withheld mount appear in the image. Lends such a mount, or NULL.
const struct mount *mounts_find_movable(const struct mounts *mounts);

bool mounts_withhold_any(const struct mounts *mounts); // or reach one only through another
bool mounts_have_host_path(const struct mounts *mounts);
bool mounts_name_volume(const struct mounts *mounts); // one is to be mounted by name

// Lend the innermost mount that holds a clean path, as the app or the sandbox names it; or NULL.
const struct mount *mounts_at_path(const struct mounts *mounts, const char *path);
const struct mount *mounts_at_target(const struct mounts *mounts, const char *path);

// Whether a path with no link in it is on a volume or a bind, and so outlasts the container.
bool mounts_is_lasting(const struct mounts *mounts, const char *path);

bool mounts_is_secret_path(const char *path);

// Whether the sandbox gets the app's own file here, read-only: hosts, resolv.conf or hostname.
bool mounts_is_network_file(const char *path);

void mounts_free(struct mounts *mounts);
