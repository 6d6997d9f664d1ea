#include "runner/vm/host/initramfs.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/wire/frame.h"
#include "common/wire/vm.h"
#include "runner/vm/host/options.h"
#include "runner/vm/layout.h"

static bool read_file(const char *path, struct wire_out *out) {
    enum { PIECE = 1 << 16 };
    auto_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got;
    do {
        got = read(fd, wire_extend(out, PIECE), PIECE);
        out->length -= PIECE - (got > 0 ? (size_t)got : 0);
    } while (got > 0);
    return got == 0;
}

static void pad(struct wire_out *archive) {
    wire_append(archive, "\0\0\0", -archive->length % 4);
}

// In cpio's "newc" form, of whose thirteen numbers the kernel needs four.
static void add_entry(struct wire_out *archive, const char *name, unsigned mode,
                      struct wire_view content) {
    char header[111];
    snprintf(header, sizeof header, "070701%08X%08X%016X%08X%08X%08X%032X%08X%08X", 0, mode, 0, 1,
             0, (unsigned)content.length, 0, (unsigned)strlen(name) + 1, 0);
    wire_append(archive, header, sizeof header - 1);
    wire_append(archive, name, strlen(name) + 1);
    pad(archive);
    wire_append(archive, content.data, content.length);
    pad(archive);
}

static bool add_file(struct wire_out *archive, const char *path) {
    auto_wire content = { 0 };
    bool is_read = read_file(path, &content);
    add_entry(archive, path, S_IFREG | 0755, wire_written(&content));
    return is_read;
}

static void describe_user(struct wire_out *settings) {
    const char *user = options_text(VM_OPTION_USER, 0), *colon = user ? strchr(user, ':') : NULL;
    wire_put_number(settings, TAG_UID, options_number(VM_OPTION_USER));
    wire_put_number(settings, TAG_GID, colon ? strtoll(colon + 1, NULL, 10) : 0);
    for (int i = 0; options_text(VM_OPTION_GROUP, i); i++)
        wire_put_number(settings, TAG_GROUP, strtoll(options_text(VM_OPTION_GROUP, i), NULL, 10));
    wire_put_number(settings, TAG_NO_NEW_PRIVILEGES, options_number(VM_OPTION_LOCKED));
}

// Where the app's own can be shared, they are mounted over these copies.
static void describe_network(struct wire_out *settings) {
    static const char *const files[] = { "/etc/hosts", "/etc/resolv.conf", "/etc/hostname" };
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name);
    wire_put_text(settings, TAG_HOST, name);
    wire_put_text(settings, TAG_ADDRESS,
                  options_number(VM_OPTION_NETWORK) ? VM_ADDRESS_GUEST : NULL);
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        size_t item = wire_open(settings, TAG_ITEM);
        wire_put_text(settings, TAG_PATH, files[i]);
        size_t data = wire_open(settings, TAG_DATA);
        read_file(files[i], settings);
        wire_close(settings, data);
        wire_close(settings, item);
    }
}

static void describe_mounts(struct wire_out *settings) {
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        if (strncmp(mount->mnt_dir, VM_PATH_SHARED "/", sizeof VM_PATH_SHARED) != 0)
            continue;
        size_t disk = wire_open(settings, TAG_DISK);
        wire_put_text(settings, TAG_PATH, mount->mnt_dir + strlen(VM_PATH_SHARED));
        wire_put_number(settings, TAG_MODE, strncmp(mount->mnt_opts, "rw", 2) == 0 ? W_OK : 0);
        wire_close(settings, disk);
    }
    if (mounts)
        endmntent(mounts);
}

static void add_settings(struct wire_out *archive) {
    auto_wire settings = { 0 };
    describe_user(&settings);
    describe_network(&settings);
    describe_mounts(&settings);
    wire_put_number(&settings, TAG_MAX, options_number(VM_OPTION_PIDS));
    wire_put_number(&settings, TAG_TIMEOUT_MS, options_number(VM_OPTION_IDLE) * 1000);
    for (char **variable = options_variables(); *variable; variable++)
        wire_put_text(&settings, TAG_ENV, *variable);
    add_entry(archive, VM_PATH_SETTINGS, S_IFREG | 0600, wire_written(&settings));
}

int initramfs_write(int fd) {
    static const char *const folders[] = { PATH_HOME, "/vm", VM_PATH_MODULES };
    auto_wire archive = { 0 };
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        add_entry(&archive, folders[i], S_IFDIR | 0755, (struct wire_view){ 0 });
    glob_t modules = { 0 };
    bool is_whole =
        add_file(&archive, PATH_RUNNER) && glob(VM_PATH_MODULES "/*", 0, NULL, &modules) == 0;
    for (size_t i = 0; is_whole && i < modules.gl_pathc; i++)
        is_whole = add_file(&archive, modules.gl_pathv[i]);
    globfree(&modules);
    add_settings(&archive);
    add_entry(&archive, "TRAILER!!!", 0, (struct wire_view){ 0 });
    return is_whole ? descriptor_write(fd, archive.data, archive.length) : -1;
}
