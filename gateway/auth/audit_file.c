#include "gateway/auth/audit_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "files/descriptor.h"

static int open_file(const char *path, struct error *err) {
    // O_NONBLOCK is for a pipe or /dev/stdout whose reader has stalled.
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0)
        error_format(err, ERR_UNAVAILABLE, "cannot open the audit log %s: %s; check --audit-log",
                     path, strerror(errno));
    return fd;
}

// A line that still waits for a pipe's reader would be lost in a crash, so it counts as a failure.
static int take_line(struct audit_subscriber *subscriber, const struct audit_record *record,
                     json_object *line, struct error *err) {
    struct audit_file *file = CONTAINER_OF(subscriber, struct audit_file, subscriber);
    auto_free char *text = xformat("%s\n", json_line(line));
    bool was_failing = file->is_failing;
    file->is_failing = outlet_write(&file->outlet, text) != OUTLET_WRITTEN;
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

int audit_file_open(struct audit_file *file, struct audit *audit, const char *path,
                    struct error *err) {
    if (!path)
        return 0;
    int fd = open_file(path, err);
    if (fd < 0)
        return -1;
    *file = (struct audit_file){ .subscriber.take = take_line, .path = path };
    outlet_open(&file->outlet, fd);
    audit_subscribe(audit, &file->subscriber);
    return 0;
}

static void close_outlet(struct audit_file *file) {
    int fd = file->outlet.writer.fd;
    outlet_close(&file->outlet);
    descriptor_close(&fd);
}

void audit_file_reopen(struct audit_file *file) {
    struct error err;
    if (!file->path)
        return;
    if (file->outlet.backlog.length) {
        log_warn("the audit log was not reopened, since its pipe has not taken a whole line yet",
                 "file", file->path);
        return;
    }
    int fd = open_file(file->path, &err);
    if (fd < 0) {
        log_error("the old audit log stays in use", "error", err.text);
        return;
    }
    close_outlet(file);
    outlet_open(&file->outlet, fd);
    log_info("audit log reopened", "file", file->path);
}

void audit_file_close(struct audit_file *file) {
    if (!file->path)
        return;
    audit_unsubscribe(&file->subscriber);
    close_outlet(file);
}
