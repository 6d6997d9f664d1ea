#include "gateway/auth/audit_rotation.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "base/timestamp.h"

bool audit_rotate_if_due(const char *path) {
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size < AUDIT_ROTATED_AT)
        return false;
    auto_free char *rotated = xformat("%s.%s", path, timestamp_format(timestamp_now(), true).text);
    if (rename(path, rotated) == 0)
        return true;
    log_error("the audit log cannot be rotated; give the gateway its folder, not just the file",
              "file", path, "error", strerror(errno));
    return false;
}

void audit_remove_rotated(const char *path, double keep) {
    auto_free char *copy = xstrdup(path);
    auto_free char *start = xformat("%s.", path_name(path));
    DIR *folder = opendir(dirname(copy));
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat status;
        int64_t rotated_at;
        if (text_starts(entry->d_name, start) &&
            timestamp_parse(entry->d_name + strlen(start), &rotated_at) &&
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            difftime(time(NULL), status.st_mtime) > keep &&
            unlinkat(dirfd(folder), entry->d_name, 0) == 0)
            log_info("an old audit log was removed", "file", entry->d_name);
    }
    if (folder)
        closedir(folder);
}
