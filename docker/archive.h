// Files of a container, running or not, through the archive API.
//
// The Engine holds the container's lock meanwhile, which delays even `docker stop`. So requests for
// one container go one at a time, and a download is closed after 8 MiB or 0.8 s.
// Links in a path's parents are followed; a final link is not.
#pragma once

#include "docker/client.h"
#include "docker/tar.h"

enum { ARCHIVE_MAX_BYTES = 8 << 20, ARCHIVE_MAX_ENTRIES = 1000 };

struct archive_stat {
    enum tar_type type;
    int64_t size;
    const char *link_target; // where a link leads in the end, as an absolute path
};

struct archive_content {
    enum tar_type type;
    int64_t size;
    uint32_t mode, uid, gid;
    struct buf *bytes;    // of a file, from its start
    json_object *entries; // of a directory: { name, type, size, owner, mode }
    bool cut;
};

// Sets `owner`, such as 33:33, and `mode`, such as 644.
void archive_describe_access(json_object *described, uint32_t uid, uint32_t gid, uint32_t mode);

// The result is NULL after an error, and ERR_NOT_FOUND means that the path or container is absent.
typedef void archive_stat_done(void *owner, const struct archive_stat *stat,
                               const struct error *err);
typedef void archive_read_done(void *owner, const struct archive_content *content,
                               const struct error *err);

// Requests of different `asker`s, such as keys, take turns.
void archive_stat(struct docker *docker, struct op **slot, const char *asker, const char *container,
                  const char *path, archive_stat_done *done, void *owner);

// Stops once it has `wanted` bytes of a file.
void archive_read(struct docker *docker, struct op **slot, const char *asker, const char *container,
                  const char *path, size_t wanted, archive_read_done *done, void *owner);

// Some Engines fail every archive request to a container that has a file mounted inside a read-only
// mount. If that is the error, which may be NULL, gives the file's path. The caller frees it.
char *archive_find_nested_file(const struct error *err);
