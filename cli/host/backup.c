// `sidebox backup`.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "cli/interrupt.h"
#include "cli/run.h"
#include "cli/state.h"
#include "common/files/descriptor.h"
#include "docker/tar.h"
#include "gateway/store/backup.h"

enum { PIECE = 1 << 20 };

struct archive {
    int fd;
    struct buf pending;
    struct stat database; // whose owner the files get when root unpacks them
};

static int flush(struct archive *archive, struct error *err) {
    int result = interrupt_signal()
                     ? -1
                     : interrupt_write(archive->fd, archive->pending.data, archive->pending.length);
    buf_truncate(&archive->pending, 0);
    return result < 0 ? error_set(err, ERR_UNAVAILABLE, "cannot write the backup: %s",
                                  strerror(interrupt_signal() ? EINTR : errno))
                      : 0;
}

// A log may grow meanwhile, so it is taken as far as it went at first.
static int add_file(struct archive *archive, const char *path, const char *name,
                    struct error *err) {
    struct stat status;
    auto_fd fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ENOENT
                   ? 0
                   : error_set(err, ERR_INVALID, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return 0;
    struct tar_entry entry = { name,
                               TAR_FILE,
                               0600,
                               archive->database.st_uid,
                               archive->database.st_gid,
                               (uint64_t)status.st_size };
    tar_add_header(&archive->pending, &entry);
    for (size_t left = entry.size, length; left; left -= length) {
        length = MIN(left, PIECE);
        if (read(fd, buf_extend(&archive->pending, length), length) != (ssize_t)length)
            return error_set(err, ERR_UNAVAILABLE, "%s was cut while it was read; try again", path);
        if (flush(archive, err) < 0)
            return -1;
    }
    tar_add_padding(&archive->pending, &entry);
    return 0;
}

static int add_database(struct archive *archive, const char *folder, const char *scratch,
                        struct error *err) {
    auto_free char *path = xformat("%s/state.db", folder), *copy = xformat("%s.XXXXXX", scratch);
    if (stat(path, &archive->database) < 0)
        return error_set(err, ERR_INVALID,
                         "cannot read %s: %s. Run this on the gateway's host, as its user, and "
                         "check --state-dir",
                         path, strerror(errno));
    auto_fd made = mkstemp(copy);
    if (made < 0)
        return error_set(err, ERR_INVALID, "cannot make %s: %s", copy, strerror(errno));
    int result =
        backup_database(path, copy, err) < 0 ? -1 : add_file(archive, copy, "state.db", err);
    unlink(copy);
    return result;
}

static int is_audit_log(const struct dirent *entry) {
    return text_starts(entry->d_name, "audit.log");
}

static int add_audit_logs(struct archive *archive, const char *folder, struct error *err) {
    struct dirent **found = NULL;
    int count = scandir(folder, &found, is_audit_log, alphasort), result = 0;
    if (count < 0)
        return error_set(err, ERR_INVALID, "cannot list %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        auto_free char *path = xformat("%s/%s", folder, found[i]->d_name);
        result = result < 0 ? result : add_file(archive, path, found[i]->d_name, err);
        free(found[i]);
    }
    free(found);
    return result;
}

// The database is first copied to a file whose name begins with `scratch`, or else in the folder.
static int write_archive(const struct config *config, int fd, const char *scratch,
                         struct error *err) {
    auto_free char *folder = state_folder(&config->gateway, err),
                   *keys = state_keys_file(&config->gateway, err),
                   *inside = folder ? xformat("%s/backup", folder) : NULL;
    struct archive archive = { fd };
    bool has_failed =
        !folder || add_database(&archive, folder, scratch ? scratch : inside, err) < 0 ||
        add_file(&archive, keys, "keys.json", err) < 0 || add_audit_logs(&archive, folder, err) < 0;
    tar_finish(&archive.pending);
    int result = has_failed ? -1 : flush(&archive, err);
    buf_free(&archive.pending);
    return result;
}

// An earlier backup of that name stays until this one is whole.
static int write_file(const struct config *config, const char *path, struct error *err) {
    auto_free char *unfinished = xformat("%s.XXXXXX", path);
    struct stat target;
    if (stat(path, &target) == 0 && !S_ISREG(target.st_mode))
        return error_set(err, ERR_INVALID, "%s is no file; name one, or - for stdout", path);
    auto_fd fd = mkstemp(unfinished);
    if (fd < 0)
        return error_set(err, ERR_INVALID, "cannot write beside %s: %s", path, strerror(errno));
    int result = write_archive(config, fd, path, err);
    if (result == 0 && (fsync(fd) < 0 || rename(unfinished, path) < 0))
        result = error_set(err, ERR_UNAVAILABLE, "cannot write %s: %s", path, strerror(errno));
    if (result < 0)
        unlink(unfinished);
    return result;
}

int run_backup(const struct config *config, char *const *words, struct error *err) {
    bool is_piped = text_is(words[0], "-");
    if (is_piped && isatty(STDOUT_FILENO)) {
        error_format(err, ERR_INVALID,
                     "an archive is not for a terminal; name a file, or redirect it");
        return EXIT_USAGE;
    }
    if (text_is_one_of(path_name(words[0]), WORDS("state.db", "keys.json", "audit.log"))) {
        error_format(err, ERR_INVALID,
                     "that is the name of a gateway's own file; choose one such as sidebox.tar");
        return EXIT_USAGE;
    }
    interrupt_catch(NULL);
    int result = is_piped ? write_archive(config, STDOUT_FILENO, NULL, err)
                          : write_file(config, words[0], err);
    interrupt_release();
    return result < 0 ? EXIT_FAILURE : 0;
}
