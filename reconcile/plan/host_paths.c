#include "reconcile/plan/host_paths.h"

#include <ctype.h>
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

// Where Docker Desktop's Engine has the files of Windows, and those of a Mac.
#define DESKTOP_DRIVES "/run/desktop/mnt/host"
#define DESKTOP_FILES "/host_mnt"

char *host_path_read(const char *source) {
    if (text_starts(source, "/"))
        return path_clean("/", source);
    if (!source || !isalpha((unsigned char)*source) || source[1] != ':' ||
        (source[2] != '\\' && source[2] != '/'))
        return NULL;
    auto_free char *below = xstrdup(source + 2);
    for (char *at = below; (at = strchr(at, '\\'));)
        *at = '/';
    auto_free char *clean = path_clean("/", below);
    return xformat(DESKTOP_DRIVES "/%c%s", tolower((unsigned char)*source),
                   text_is(clean, "/") ? "" : clean);
}

const char *host_path_find_complaint(const char *source, const char *complaint) {
    auto_free char *path = host_path_read(source);
    const char *on_desktop =
        text_starts(path, DESKTOP_DRIVES "/") ? path + strlen(DESKTOP_DRIVES) : source;
    auto_free char *unshared = xformat("The path %s is not shared", source),
                   *as_typed = xformat("does not exist: %s", source);
    if (strstr(complaint, unshared))
        return "its source is missing, or Docker Desktop does not share it";
    bool is_missing = text_ends(complaint, as_typed);
    for (const char *const *lead = WORDS(DESKTOP_DRIVES, DESKTOP_FILES, DESKTOP_FILES "/private");
         *lead; lead++) {
        auto_free char *ending = xformat("does not exist: %s%s", *lead, on_desktop);
        is_missing |= text_ends(complaint, ending);
    }
    return is_missing ? "its source is no longer on the host" : NULL;
}

// A whole drive is to Windows what / is to Linux.
static bool holds_drive(const char *source) {
    return path_within(DESKTOP_DRIVES, source) ||
           (path_within(source, DESKTOP_DRIVES) &&
            !strchr(path_below(source, DESKTOP_DRIVES), '/'));
}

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
    return host_path_is_socket(source) || text_is_any_case(path_name(source), ".docker") ||
           holds_drive(source) || touches(source, data_root) || touches(source, engine_socket) ||
           touches(source, "/run/docker.sock") || touches(source, "/var/run/docker.sock");
}
