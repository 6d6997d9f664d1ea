#include "common/spool.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/wire/paths.h"

enum { MAX_CHANGES = 1000, MAX_BYTES = 1 << 30, DISK_FLOOR = 1 << 30, ALWAYS_ALLOWED = 1 << 20 };

static int folder = -1;

void spool_close(void) {
    descriptor_close(&folder);
}

int spool_open(const char *path) {
    spool_close();
    mkdir(path, 0700);
    return folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int spool_folder(void) {
    return folder < 0 ? spool_open(PATH_SPOOL) : folder;
}

struct spool_name spool_name(const char *id, const char *ending) {
    struct spool_name name;
    snprintf(name.text, sizeof name.text, "%.*s%s", CHANGE_ID_LENGTH, id, ending);
    return name;
}

bool spool_read_id(char *id, struct wire_view text) {
    snprintf(id, CHANGE_ID_LENGTH + 1, "%.*s", (int)text.length, text.data ? text.data : "");
    return text.length == CHANGE_ID_LENGTH && strspn(id, "0123456789abcdef") == CHANGE_ID_LENGTH;
}

void spool_each(const char *ending, void (*visit)(const char *id, void *context), void *context) {
    int fd = openat(spool_folder(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    char id[CHANGE_ID_LENGTH + 1];
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (spool_read_id(id, (struct wire_view){ entry->d_name, strcspn(entry->d_name, ".") }) &&
            strcmp(entry->d_name + CHANGE_ID_LENGTH, ending) == 0)
            visit(id, context);
    if (entries)
        closedir(entries);
}

struct usage {
    int64_t changes, bytes;
};

static void add_usage(const char *id, void *context) {
    struct usage *usage = context;
    struct stat status;
    usage->changes++;
    if (fstatat(spool_folder(), spool_name(id, SPOOL_DATA).text, &status, AT_SYMLINK_NOFOLLOW) == 0)
        usage->bytes += status.st_blocks * 512;
}

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

int64_t spool_room(void) {
    struct usage usage = { 0 };
    struct statvfs disk;
    spool_each(SPOOL_DATA, add_usage, &usage);
    if (usage.changes >= MAX_CHANGES || usage.bytes >= MAX_BYTES ||
        fstatvfs(spool_folder(), &disk) < 0)
        return -1;
    int64_t floor = least(DISK_FLOOR, (int64_t)(disk.f_blocks * disk.f_frsize / 20));
    // Half, since the job itself writes too. A full disk is often the incident, so a little is
    // always tried.
    int64_t spare = ((int64_t)(disk.f_bavail * disk.f_frsize) - floor) / 2;
    return least(least(CHANGE_MAX_BYTES, MAX_BYTES - usage.bytes),
                 spare > ALWAYS_ALLOWED ? spare : ALWAYS_ALLOWED);
}

void spool_drop(const char *id) {
    static const char *const endings[] = { SPOOL_INTERIM, SPOOL_MANIFEST, SPOOL_DATA, SPOOL_JOURNAL,
                                           SPOOL_DRAFT };
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        unlinkat(spool_folder(), spool_name(id, endings[i]).text, 0);
}
