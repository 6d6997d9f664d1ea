#include "runner/tasks/open_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DELETED " (deleted)"

enum { MAX_TOLD = 32, MAX_LOOKED_AT = 5000 };

static struct {
    ino_t told[MAX_TOLD];
    size_t count, looked_at;
} files;

static bool is_named_like_a_log(const char *path) {
    const char *end = strrchr(path, '.');
    return (end && strcmp(end, ".log") == 0) || strstr(path, "/log/") || strstr(path, "/logs/");
}

static bool is_new(ino_t inode) {
    for (size_t i = 0; i < files.count; i++)
        if (files.told[i] == inode)
            return false;
    files.told[files.count++] = inode;
    return true;
}

// The name is judged first, since a stat could wait on a dead mount. The mode of the link itself
// says how the file was opened.
static void look_at(int folder, const char *name, pid_t pid, struct wire_out *reply) {
    char path[PATH_MAX] = "";
    struct stat link, file;
    ssize_t length = readlinkat(folder, name, path, sizeof path - 1),
            bare = length - (ssize_t)strlen(DELETED);
    bool is_deleted = bare > 0 && strcmp(path + bare, DELETED) == 0;
    if (*path != '/' || strncmp(path, "/memfd:", strlen("/memfd:")) == 0 ||
        !(is_deleted ||
          (is_named_like_a_log(path) && fstatat(folder, name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
           link.st_mode & S_IWUSR)) ||
        fstatat(folder, name, &file, 0) < 0 || !S_ISREG(file.st_mode) ||
        (is_deleted && !file.st_blocks) || !is_new(file.st_ino))
        return;
    size_t item = wire_open(reply, TAG_OPEN_FILE);
    wire_put(reply, TAG_PATH, path, (size_t)(is_deleted ? bare : length));
    wire_put_number(reply, TAG_PID, pid);
    wire_put_number(reply, TAG_SIZE, file.st_size);
    wire_put_number(reply, TAG_REPLACED, is_deleted);
    wire_close(reply, item);
}

int64_t open_files_survey(pid_t pid, struct wire_out *reply) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    int64_t count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        count += *entry->d_name != '.';
        if (files.count < MAX_TOLD && files.looked_at++ < MAX_LOOKED_AT)
            look_at(dirfd(folder), entry->d_name, pid, reply);
    }
    if (folder)
        closedir(folder);
    return count;
}
