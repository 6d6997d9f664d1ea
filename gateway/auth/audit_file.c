#include "gateway/auth/audit_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "common/files/descriptor.h"

// Keeps an audit log that is a file from growing for ever.

enum { AUDIT_ROTATED_AT = 100 << 20 };

// Renames a regular file that has reached that size to PATH.TIME, and returns whether it has.
static bool audit_rotate_if_due(const char *path) {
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

// Removes the rotated files whose last line is older than this many seconds.
static void audit_remove_rotated(const char *path, double keep) {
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

enum { CHECKED_EVERY = 64 << 10, AGED_EVERY = 3600 };

static int open_file(const char *path, struct error *err) {
    // O_NONBLOCK is for a pipe or /dev/stdout whose reader has stalled.
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0)
        error_format(err, ERR_UNAVAILABLE, "cannot open the audit log %s: %s; check --audit-log",
                     path, strerror(errno));
    return fd;
}

static void close_outlet(struct audit_file *file) {
    int fd = file->outlet.writer.fd;
    if (!file->is_open)
        return;
    outlet_close(&file->outlet);
    descriptor_close(&fd);
    file->is_open = false;
}

static int open_outlet(struct audit_file *file, struct error *err) {
    int fd = open_file(file->path, err);
    if (fd < 0)
        return -1;
    close_outlet(file);
    outlet_open(&file->outlet, fd);
    file->is_open = true;
    return 0;
}

static void age(void *owner) {
    struct audit_file *file = owner;
    audit_remove_rotated(file->path, file->keep);
    timer_start(&file->ageing, MIN(AGED_EVERY, MAX(file->keep, 1)), age, file);
}

static bool write_line(struct audit_file *file, const char *text) {
    file->unchecked += (int64_t)strlen(text);
    if (file->unchecked >= CHECKED_EVERY) {
        file->unchecked = 0;
        if (audit_rotate_if_due(file->path))
            close_outlet(file);
    }
    return (file->is_open || open_outlet(file, &(struct error){ 0 }) == 0) &&
           outlet_write(&file->outlet, text) == OUTLET_WRITTEN;
}

// A line that still waits for a pipe's reader would be lost in a crash, so it counts as a failure.
static int take_line(struct audit_subscriber *subscriber, const struct audit_record *record,
                     json_object *line, struct error *err) {
    struct audit_file *file = CONTAINER_OF(subscriber, struct audit_file, subscriber);
    auto_free char *text = xformat("%s\n", json_line(line));
    bool was_failing = file->is_failing;
    file->is_failing = !write_line(file, text);
    if (!file->is_failing) {
        if (was_failing)
            log_info("the audit log can be written again");
        return 0;
    }
    error_format(err, ERR_UNAVAILABLE,
                 "the audit log cannot be written (%s), so write calls are refused. The operator "
                 "must make room for it",
                 strerror(errno));
    if (!was_failing)
        log_error("audit failed", "file", file->path, "error", err->text);
    return -1;
}

int audit_file_open(struct audit_file *file, struct audit *audit, const char *path, double keep,
                    struct error *err) {
    *file =
        (struct audit_file){ .subscriber.take = take_line, path, keep, .unchecked = CHECKED_EVERY };
    if (open_outlet(file, err) < 0 && errno != ENOSPC) {
        file->path = NULL;
        return -1;
    }
    audit_subscribe(audit, &file->subscriber);
    age(file);
    return 0;
}

void audit_file_reopen(struct audit_file *file) {
    struct error err;
    if (file->outlet.backlog.length) {
        log_warn("the audit log was not reopened, since its pipe has not taken a whole line yet",
                 "file", file->path);
        return;
    }
    if (open_outlet(file, &err) < 0)
        log_error("the old audit log stays in use", "error", err.text);
    else
        log_info("audit log reopened", "file", file->path);
}

void audit_file_close(struct audit_file *file) {
    if (!file->path)
        return;
    op_cancel(&file->ageing);
    audit_unsubscribe(&file->subscriber);
    close_outlet(file);
}
