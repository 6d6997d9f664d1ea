#include "runner/vm/guest/root.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/wire/vm.h"
#include "runner/vm/guest/setup.h"
#include "runner/vm/layout.h"

// The disk is thrown away, so nothing on it needs to survive a crash.
static void mount_layers(void) {
    setup_mount("/dev/vda", "/image", "squashfs", MS_RDONLY, NULL);
    setup_mount("/dev/vdb", "/disk", "ext4", MS_NOATIME, "nobarrier,noinit_itable,discard");
    mkdir("/disk/upper", 0755);
    mkdir("/disk/work", 0755);
    setup_mount("overlay", "/new", "overlay", 0,
                "lowerdir=/image,upperdir=/disk/upper,workdir=/disk/work");
}

static void mount_system(void) {
    static const char *const links[][2] = {
        { "/proc/self/fd", "/dev/fd" },
        { "/proc/self/fd/0", "/dev/stdin" },
        { "/proc/self/fd/1", "/dev/stdout" },
        { "/proc/self/fd/2", "/dev/stderr" },
    };
    setup_mount("dev", "/dev", "devtmpfs", MS_NOSUID, NULL);
    setup_mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
                "gid=5,mode=620,ptmxmode=666");
    setup_mount("shm", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, "size=64m");
    setup_mount("sysfs", "/sys", "sysfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
    setup_mount("cgroup", "/sys/fs/cgroup", "cgroup2", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
    for (size_t i = 0; i < sizeof links / sizeof *links; i++)
        setup_check(symlink(links[i][0], links[i][1]), "make", links[i][1]);
}

static void make_parents(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
}

// The image may have a link there, as to systemd's resolv.conf.
static void write_file(struct wire_view file) {
    char *path = wire_text(file, TAG_PATH);
    make_parents(path);
    unlink(path);
    setup_write(path, wire_get(file, TAG_DATA));
    free(path);
}

// The working directory is the shared tree. It is the Engine's own flag that keeps a mount
// read-only; ours only lets programs see that.
static void bind_shared(struct wire_view disk) {
    char *path = wire_text(disk, TAG_PATH);
    struct stat source;
    // A mount in a folder that QEMU's user may not enter is out of the guest's reach anyway.
    if (stat(path + 1, &source) == 0) {
        make_parents(path);
        if (!S_ISDIR(source.st_mode))
            mknod(path, S_IFREG | 0644, 0);
        setup_mount(path + 1, path, NULL, MS_BIND, NULL);
        if (!wire_number(disk, TAG_MODE))
            setup_mount(NULL, path, NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL);
    }
    free(path);
}

static void make_own_folder(const char *path, mode_t mode, struct wire_view settings) {
    mkdir(path, mode);
    setup_check(chmod(path, mode), "open up", path);
    setup_check(
        chown(path, (uid_t)wire_number(settings, TAG_UID), (gid_t)wire_number(settings, TAG_GID)),
        "hand over", path);
}

void root_enter(struct wire_view settings) {
    mount_layers();
    // With this cache the app's writes are seen at once, and files can still be mapped.
    setup_mount(VM_SHARED_TAG, VM_PATH_SHARED, "9p", 0,
                "trans=virtio,version=9p2000.L,msize=512000,cache=mmap");
    auto_fd shared = setup_check(open(VM_PATH_SHARED, O_PATH | O_CLOEXEC), "open", VM_PATH_SHARED);
    setup_check(chdir("/new"), "enter", "the root");
    setup_mount(".", "/", NULL, MS_MOVE, NULL);
    setup_check(chroot("."), "enter", "the root");
    mount_system();
    wire_each (file, settings, TAG_ITEM)
        write_file(file);
    setup_check(fchdir(shared), "enter", VM_PATH_SHARED);
    wire_each (disk, settings, TAG_DISK)
        bind_shared(disk);
    mkdir(PATH_HOME, 0755);
    make_own_folder(PATH_RUN, 0700, settings);
    make_own_folder(PATH_WORKING_DIRECTORY, 0777, settings);
    setup_check(chdir(PATH_WORKING_DIRECTORY), "enter", PATH_WORKING_DIRECTORY);
}
