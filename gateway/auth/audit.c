#include "gateway/auth/audit.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "api/keyfile.h"
#include "base/log.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "files/descriptor.h"

enum { MAX_SUBJECT = 16 * 1024, MAX_NAME = 256, REFUSAL_BURST = 200, REFUSALS_A_SECOND = 10 };

static int open_file(const char *path, struct error *err) {
    // O_NONBLOCK is for a pipe or /dev/stdout whose reader has stalled.
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0)
        error_format(err, ERR_UNAVAILABLE, "cannot open the audit log %s: %s; check --audit-log",
                     path, strerror(errno));
    return fd;
}

int audit_open(struct audit *audit, const char *path, const struct strings *secrets,
               struct error *err) {
    *audit =
        (struct audit){ .path = path, .secrets = secrets, .fd = path ? open_file(path, err) : -1 };
    return path && audit->fd < 0 ? -1 : 0;
}

void audit_reopen(struct audit *audit) {
    struct error err;
    if (!audit->path)
        return;
    int fd = open_file(audit->path, &err);
    if (fd < 0) {
        log_error("the old audit log stays in use", "error", err.text);
        return;
    }
    descriptor_close(&audit->fd);
    audit->fd = fd;
    log_info("audit log reopened", "file", audit->path);
}

void audit_close(struct audit *audit) {
    if (audit->path)
        descriptor_close(&audit->fd);
}

static size_t key_length_at(const struct audit *audit, const char *text) {
    if (text_starts(text, KEY_PREFIX) &&
        strspn(text + strlen(KEY_PREFIX), TEXT_DIGITS "abcdef") >= 64)
        return strlen(KEY_PREFIX) + 64;
    for (size_t i = 0; i < audit->secrets->count; i++)
        if (text_starts(text, audit->secrets->items[i]))
            return strlen(audit->secrets->items[i]);
    return 0;
}

// What a caller typed, without keys, and cut to `most` bytes.
static void set_typed(const struct audit *audit, json_object *line, const char *name,
                      const char *text, size_t most) {
    if (!text)
        return;
    auto_buf clean = { 0 };
    const char *at = text;
    while (*at && clean.length < most) {
        size_t hidden = key_length_at(audit, at);
        buf_add(&clean, hidden ? "[key]" : at, hidden ? 5 : 1);
        at += hidden ? hidden : 1;
    }
    if (*at)
        buf_format(&clean, "[cut: %zu bytes in all, sha256 %s]", strlen(text),
                   crypto_sha256(text, strlen(text)).hex);
    json_set_text(line, name, buf_text(&clean));
}

static json_object *make_line(const struct audit *audit, const struct audit_record *record) {
    json_object *line = json_new_object();
    json_set_text(line, "time", timestamp_format(timestamp_now(), true).text);
    json_set_text(line, "call", record->call);
    json_set_text(line, "key", record->key);
    json_set_text(line, "peer", record->peer);
    json_set_text(line, "via", record->via);
    set_typed(audit, line, "app", record->app, MAX_NAME);
    set_typed(audit, line, "tool", record->tool, MAX_NAME);
    set_typed(audit, line, record->subject_name, record->subject, MAX_SUBJECT);
    set_typed(audit, line, "action", record->action, MAX_NAME);
    set_typed(audit, line, "job_id", record->job_id, MAX_NAME);
    if (record->rescue)
        json_set_bool(line, "rescue", true);
    json_set_text(line, "outcome", record->outcome);
    json_set_shared(line, "exit_code", record->exit_code);
    if (record->seconds >= 0)
        json_set_number(line, "duration_ms", record->seconds * 1000);
    if (audit->refusals_left_out)
        json_set_int(line, "refusals_left_out", audit->refusals_left_out);
    return line;
}

static bool allows_refusal(struct audit *audit) {
    double earned = (timer_now() - audit->refusal_counted_at) * REFUSALS_A_SECOND;
    audit->refusal_allowance = MIN(audit->refusal_allowance + earned, REFUSAL_BURST);
    audit->refusal_counted_at = timer_now();
    if (audit->refusal_allowance < 1)
        return false;
    audit->refusal_allowance--;
    return true;
}

static int append(int fd, const char *text) {
    ssize_t wrote = write(fd, text, strlen(text));
    if (wrote == (ssize_t)strlen(text))
        return 0;
    if (wrote > 0) {
        // Half a line would spoil the next one too.
        (void)!ftruncate(fd, lseek(fd, 0, SEEK_CUR) - wrote);
        errno = ENOSPC;
    }
    return -1;
}

int audit_write(struct audit *audit, const struct audit_record *record, struct error *err) {
    if (!audit->path)
        return 0;
    if (!record->key && !allows_refusal(audit)) {
        audit->refusals_left_out++;
        return 0;
    }
    auto_json *line = make_line(audit, record);
    auto_free char *text = xformat("%s\n", json_line(line));
    bool was_failing = audit->failing;
    audit->failing = append(audit->fd, text) < 0;
    if (!audit->failing) {
        audit->refusals_left_out = 0;
        if (was_failing)
            log_info("the audit log can be written again");
        return 0;
    }
    error_format(err, ERR_UNAVAILABLE,
                 "the audit log cannot be written (%s), so write calls are refused. The operator "
                 "must make room for it",
                 strerror(errno));
    if (!was_failing)
        log_error("audit failed", "file", audit->path, "error", err->text);
    return -1;
}
