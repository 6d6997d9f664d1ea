// Which of an app's mounts its sandbox gets, and where. Pure functions.
#pragma once

#include "reconcile/container.h"
#include "reconcile/labels.h"

#define MOUNTS_MOVED_TO "/mnt/app"

struct mount {
    char *path;             // in the app
    char *target;           // in the sandbox; NULL if it is withheld
    const char *reason;     // why it is withheld or moved, or NULL
    char *source;           // on the host
    char *volume, *subpath; // set if it is to be mounted by name
    const char *type;       // "bind", "volume", "tmpfs" or "other"
    bool read_only;
};

// Sorted by path, so a mount comes after those that it lies in.
struct mounts {
    struct mount *items;
    size_t count;
};

struct mount_facts {
    json_object *app;                      // inspected
    json_object *volumes;                  // its local volumes, inspected, by name
    const char *data_root, *engine_socket; // either may be NULL
    const struct spec *spec;
    bool share_by_name;
    enum role role;
};

void mounts_plan(struct mounts *mounts, const struct mount_facts *facts);

// Withholds what an existing sandbox, made with other settings, does not have.
void mounts_confirm(struct mounts *mounts, json_object *sandbox);

// Lend the innermost mount that holds a clean path, as the app or the sandbox names it; or NULL.
const struct mount *mounts_at_path(const struct mounts *mounts, const char *path);
const struct mount *mounts_at_target(const struct mounts *mounts, const char *path);

bool mounts_is_secret_path(const char *path);

// Whether the sandbox gets the app's own file here, read-only: hosts, resolv.conf or hostname.
bool mounts_is_network_file(const char *path);

void mounts_free(struct mounts *mounts);
