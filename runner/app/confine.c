#include "runner/app/confine.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "runner/app/app.h"
#include "runner/core/procfs.h"

static long mount_of(int fd) {
    return procfs_mount_of(getpid(), fd, NULL);
}

int confine_enter(struct confinement *confinement, struct wire_view request,
                  struct problem *problem) {
    *confinement = (struct confinement){ request };
    mountinfo_read(&confinement->mounts, app_pid());
    if (app_enter(problem) < 0)
        return -1;
    auto_fd root = open("/", O_PATH | O_CLOEXEC);
    confinement->root = mount_of(root);
    return 0;
}

// A mount deeper in another one moves when a folder above it is renamed, and one on top of another
// may have been led there by a link. Either could be a withheld mount under a shared one's name.
static bool is_pinned(const struct confinement *confinement, const struct mount_line *mount) {
    if (mount->parent == confinement->root)
        return true;
    const struct mount_line *parent = mountinfo_find(&confinement->mounts, mount->parent);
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
    const struct mount_line *mount = mountinfo_find(&confinement->mounts, id);
    bool shows_only_names = place->file < 0 || place_is(place, S_IFDIR);
    if (mount && is_pinned(confinement, mount) &&
        (is_named(request, TAG_READABLE, mount->point) ||
         (shows_only_names && is_named(request, TAG_LISTABLE, mount->point))))
        return 0;
    return problem_set(problem, PROBLEM_FORBIDDEN, "the path leads to a mount that is withheld");
}
