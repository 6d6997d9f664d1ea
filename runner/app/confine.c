#include "runner/app/confine.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "files/descriptor.h"
#include "runner/app/app.h"
#include "runner/core/procfs.h"

enum { LONGEST_POINT = 512, MAX_MOUNTS = 2000 };

struct mount {
    long id, parent;
    char point[LONGEST_POINT];
};

// The kernel writes a space as \040.
static void unescape(char *to, const char *from) {
    for (const char *end = to + LONGEST_POINT - 1; *from && *from != ' ' && to < end; to++) {
        bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = (char)(is_escape ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0')
                               : *from);
        from += is_escape ? 4 : 1;
    }
    *to = '\0';
}

// A line reads "id parent device root point ...".
static void read_mounts(struct wire_out *mounts) {
    char path[64], *line = NULL;
    snprintf(path, sizeof path, "/proc/%d/mountinfo", app_pid());
    FILE *file = fopen(path, "re");
    for (size_t room = 0, count = 0; file && count < MAX_MOUNTS && getline(&line, &room, file) > 0;
         count++) {
        char *at = line;
        struct mount mount = { .id = strtol(at, &at, 10) };
        mount.parent = strtol(at, &at, 10);
        for (int skipped = 0; at && skipped < 2; skipped++)
            at = strchr(at + 1, ' ');
        if (at)
            unescape(mount.point, at + 1);
        wire_append(mounts, &mount, sizeof mount);
    }
    free(line);
    if (file)
        fclose(file);
}

static long mount_of(int fd) {
    return procfs_mount_of(getpid(), fd, NULL);
}

int confine_enter(struct confinement *confinement, struct wire_view request,
                  struct problem *problem) {
    *confinement = (struct confinement){ request };
    read_mounts(&confinement->mounts);
    if (app_enter(problem) < 0)
        return -1;
    auto_fd root = open("/", O_PATH | O_CLOEXEC);
    confinement->root = mount_of(root);
    return 0;
}

static const struct mount *find(const struct confinement *confinement, long id) {
    const struct mount *mounts = (const void *)confinement->mounts.data;
    for (size_t i = 0; i < confinement->mounts.length / sizeof *mounts; i++)
        if (mounts[i].id == id)
            return &mounts[i];
    return NULL;
}

// A mount deeper in another one moves when a folder above it is renamed, and one on top of another
// may have been led there by a link. Either could be a withheld mount under a shared one's name.
static bool is_pinned(const struct confinement *confinement, const struct mount *mount) {
    if (mount->parent == confinement->root)
        return true;
    const struct mount *parent = find(confinement, mount->parent);
    size_t length = parent ? strlen(parent->point) : 0;
    return parent && strncmp(mount->point, parent->point, length) == 0 &&
           strrchr(mount->point, '/') == mount->point + length && is_pinned(confinement, parent);
}

static bool is_named(struct wire_view request, enum wire_tag tag, const char *point) {
    wire_each (path, request, tag)
        if (wire_is(path, point))
            return true;
    return false;
}

int confine_check(const struct confinement *confinement, const struct place *place,
                  struct problem *problem) {
    struct wire_view request = confinement->request;
    long id = mount_of(place->file >= 0 ? place->file : place->folder);
    if (!wire_has(request, TAG_READABLE) || (id && id == confinement->root))
        return 0;
    const struct mount *mount = find(confinement, id);
    bool shows_only_names = place->file < 0 || place_is(place, S_IFDIR);
    if (mount && is_pinned(confinement, mount) &&
        (is_named(request, TAG_READABLE, mount->point) ||
         (shows_only_names && is_named(request, TAG_LISTABLE, mount->point))))
        return 0;
    return problem_set(problem, PROBLEM_FORBIDDEN, "the path leads to a mount that is withheld");
}
