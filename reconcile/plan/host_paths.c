#include "reconcile/plan/host_paths.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/crypto.h"
#include "base/path.h"
#include "base/text.h"

// These lists are published in docs/mounts.md.
static const char *const host_trees[] = {
    "/proc",
    "/sys",
    "/dev",
    "/run/docker",
    "/run/containerd",
    "/run/podman",
    "/run/crio",
    "/run/k3s",
    "/run/buildkit",
    "/run/user",
    "/run/snap.docker",
    "/run/host-services",
    "/run/guest-services",
    "/var/lib/docker",
    "/var/lib/containerd",
    "/var/lib/containers",
    "/var/snap/docker",
    NULL,
};
static const char *const runtime_sockets[] = {
    "docker*.sock",     "containerd*.sock*", "podman.sock", "crio.sock",
    "cri-dockerd.sock", "buildkitd.sock",    NULL,
};

bool host_path_is_socket(const char *path) {
    for (const char *const *pattern = runtime_sockets; *pattern; pattern++)
        if (fnmatch(*pattern, path_name(path), 0) == 0)
            return true;
    return false;
}

bool host_path_is_opaque(const char *source) {
    return strstr(source, "/docker-desktop-bind-mounts/") && text_is_hex(path_name(source), 64);
}

static bool is_hash_of(const char *source, const char *path) {
    auto_free char *with_slash = xformat("%s/", path);
    return text_is(path_name(source), crypto_sha256(path, strlen(path)).hex) ||
           text_is(path_name(source), crypto_sha256(with_slash, strlen(with_slash)).hex);
}

// Whether an opaque source stands for the path, or for a folder that holds it.
static bool stands_for(const char *source, const char *path) {
    auto_free char *folder = xstrdup(path);
    for (char *end = strchr(folder, '\0'); end; end = strrchr(folder, '/')) {
        *end = '\0';
        if (is_hash_of(source, folder))
            return true;
    }
    return false;
}

static bool touches(const char *source, const char *path) {
    if (!path)
        return false;
    return path_within(source, path) || path_within(path, source) ||
           (host_path_is_opaque(source) && stands_for(source, path));
}

bool host_path_gives_control(const char *source, const char *data_root, const char *engine_socket) {
    for (const char *const *tree = host_trees; *tree; tree++) {
        // /var/run is a link to /run, and the Engine reports whichever was typed.
        auto_free char *linked = path_within(*tree, "/run") ? xformat("/var%s", *tree) : NULL;
        if (touches(source, *tree) || touches(source, linked))
            return true;
    }
    return host_path_is_socket(source) || text_is(path_name(source), ".docker") ||
           touches(source, data_root) || touches(source, engine_socket) ||
           touches(source, "/run/docker.sock") || touches(source, "/var/run/docker.sock");
}
