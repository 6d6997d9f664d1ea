// The one path resolver. A place is a name in a folder that is held open, so nothing that is done
// there afterwards can be misled by a link that someone swaps in.
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "common/files/descriptor.h"
#include "common/wire/problem.h"

struct place {
    int folder, file; // both O_PATH; `file` is -1 if the name is free
    char name[NAME_MAX + 1];
    struct stat status; // of the file, which may be a link
    char path[PATH_MAX];
};
#define PLACE_NONE ((struct place){ .folder = -1, .file = -1 })

void place_close(struct place *place);
#define auto_place __attribute__((cleanup(place_close))) struct place

// When its file was made, or 0 if the file system does not know.
int64_t place_created_us(const struct place *place);

struct place_request {
    const char *path; // absolute
    // No link is followed after this many bytes of the path. With 0, all links are followed.
    size_t root_length;
    const char *verb;      // for the problem: "cannot VERB PATH"
    bool makes_folders;    // those that are missing on the way, each owned like its parent
    bool foresees_folders; // lets them be missing instead, and then gives only the place's path
    bool stops_at_link;    // gives the place of a link that is not followed, instead of failing
    bool is_local;         // the user's own machine, where /proc, /sys and /dev may be reached
};

// Only the path's last name may be missing. The place's own path has no link after the root.
int place_resolve(struct place *place, const struct place_request *request,
                  struct problem *problem);

// If it is set, it is told of each place that is about to be made or written, and can forbid that
// by returning -1 with errno set.
extern int (*place_before_write)(const struct place *place);
int place_announce_write(const struct place *place);

// Whether a path can only mean a folder, since it ends in "/" or "/.".
bool place_names_folder(const char *path);

// Copies the PATH and ROOT of a wire request. `path` has room for PATH_MAX bytes.
int place_read_request(struct place_request *request, char *path, struct wire_view fields,
                       struct problem *problem);

// The rest return -1 and set errno on failure. Each closes what `place` held before.

int place_child(struct place *place, const struct place *folder, const char *name);
int place_refresh(struct place *place); // looks the name up again
int place_make_folder(struct place *place, mode_t mode);

// Gives a descriptor for the very file that was found.
int place_open(const struct place *place, int flags);

// The same file as a path, for calls that take no descriptor.
struct place_alias {
    char path[32];
} place_alias(const struct place *place);

// Whether something is there, and of this S_IF type.
bool place_is(const struct place *place, mode_t type);

// Whether the file is a mount of its own. The kernel refuses to remove or replace a mount point
// only in the caller's own namespace: from a debugger that succeeds, and takes the mount from the
// app.
bool place_is_mount(const struct place *place);

// Calls `visit` for each entry that exists, until one returns anything but 0, and returns that.
typedef int place_visit(struct place *child, void *context, struct problem *problem);
int place_each_child(const struct place *folder, place_visit *visit, void *context,
                     struct problem *problem);

// The same, but an entry that cannot be looked up, such as a dead mount, is skipped.
int place_each_reachable_child(const struct place *folder, place_visit *visit, void *context,
                               struct problem *problem);

// Gives where a link leads. `target` has room for PATH_MAX bytes.
int place_read_link(const struct place *link, char *target, struct problem *problem);

// Removes what is there, with all that it holds, as far as it can.
void place_remove(struct place *place);
