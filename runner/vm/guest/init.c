#include "runner/vm/guest/init.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/wire/frame.h"
#include "common/wire/paths.h"
#include "common/wire/vm.h"
#include "runner/vm/guest/channels.h"
#include "runner/vm/guest/network.h"
#include "runner/vm/guest/setup.h"
#include "runner/vm/layout.h"

// A guest's files: the image under a throwaway disk, with the app's mounts in their places.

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

// Makes that the process's root, with all but /proc, which belongs to a PID namespace.
static void root_enter(struct wire_view settings) {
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

#define CGROUP "/sys/fs/cgroup/sandbox"

enum { KERNEL_RESERVE = 24 << 20, OPEN_FILES = 65536, MAX_GROUPS = 64 };

static struct wire_view map_settings(void) {
    struct stat status;
    auto_fd fd =
        setup_check(open(VM_PATH_SETTINGS, O_RDONLY | O_CLOEXEC), "open", VM_PATH_SETTINGS);
    setup_check(fstat(fd, &status), "read", VM_PATH_SETTINGS);
    const char *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    setup_check(data == MAP_FAILED ? -1 : 0, "read", VM_PATH_SETTINGS);
    return (struct wire_view){ data, (size_t)status.st_size };
}

// One that is for another processor has a plain twin, which follows it.
static void load_modules(void) {
    glob_t modules = { 0 };
    glob(VM_PATH_MODULES "/*", 0, NULL, &modules);
    for (size_t i = 0; i < modules.gl_pathc; i++) {
        auto_fd fd = open(modules.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        if (syscall(SYS_finit_module, fd, "", 0) < 0 && errno != ENODEV)
            setup_check(-1, "load", modules.gl_pathv[i]);
        unlink(modules.gl_pathv[i]);
    }
    globfree(&modules);
}

// The port is announced some time after its driver has loaded, and connected later still. Until
// then a read would look like its end. The host ends a guest that waits for ever.
static int await_port(void) {
    for (;; usleep(2000)) {
        glob_t ports = { 0 };
        int fd = glob("/dev/vport*p1", 0, NULL, &ports) == 0
                     ? open(ports.gl_pathv[0], O_RDWR | O_NONBLOCK)
                     : -1;
        globfree(&ports);
        if (fd >= 0 && read(fd, &(char){ 0 }, 1) < 0 && errno == EAGAIN)
            return fd;
        descriptor_close(&fd);
    }
}

static void write_number(const char *path, int64_t number) {
    char text[32];
    snprintf(text, sizeof text, "%" PRId64, number);
    setup_write_text(path, text);
}

// With a limit just under the whole, a job is killed at once rather than after long thrashing.
static void enter_cgroup(struct wire_view settings) {
    struct sysinfo system;
    sysinfo(&system);
    setup_write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory +pids");
    setup_check(mkdir(CGROUP, 0755), "make", CGROUP);
    write_number(CGROUP "/memory.max", (int64_t)system.freeram * system.mem_unit - KERNEL_RESERVE);
    write_number(CGROUP "/pids.max", wire_number(settings, TAG_MAX));
    write_number(CGROUP "/cgroup.procs", 0);
}

static void become_user(struct wire_view settings) {
    gid_t groups[MAX_GROUPS];
    size_t count = 0;
    wire_each (group, settings, TAG_GROUP)
        if (count < MAX_GROUPS)
            groups[count++] = (gid_t)wire_load(group.data, group.length);
    if (wire_number(settings, TAG_NO_NEW_PRIVILEGES))
        setup_check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up", "new privileges");
    setup_check(setgroups(count, groups), "set", "the groups");
    setup_check(setgid((gid_t)wire_number(settings, TAG_GID)), "set", "the group");
    setup_check(setuid((uid_t)wire_number(settings, TAG_UID)), "set", "the user");
}

static _Noreturn void become_runner(struct wire_view settings) {
    int program = setup_check(open(PATH_RUNNER, O_PATH | O_CLOEXEC), "open", PATH_RUNNER);
    program = fcntl(program, F_DUPFD_CLOEXEC, CHANNELS_PORT_FD + 1);
    root_enter(settings);
    setup_mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL);
    guest_network_configure(settings);
    enter_cgroup(settings);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ OPEN_FILES, OPEN_FILES });
    setrlimit(RLIMIT_NPROC, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
    int port = await_port();
    dup2(port, CHANNELS_PORT_FD);
    close(port);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    setsid();
    become_user(settings);
    clearenv();
    wire_each (variable, settings, TAG_ENV)
        putenv(wire_copy(variable));
    char idle[32];
    snprintf(idle, sizeof idle, "%" PRId64, wire_number(settings, TAG_TIMEOUT_MS) / 1000);
    fexecve(program, (char *[]){ PATH_RUNNER, CHANNELS_COMMAND, idle, NULL }, environ);
    setup_check(-1, "run", PATH_RUNNER);
    _exit(1);
}

_Noreturn void init_run(void) {
    struct wire_view settings = map_settings();
    umask(022);
    setup_mount("dev", "/dev", "devtmpfs", 0, NULL);
    load_modules();
    // From a namespace of their own, jobs see neither us nor the kernel's threads.
    setup_check(unshare(CLONE_NEWPID), "make", "a PID namespace");
    pid_t runner = setup_check(fork(), "start", "the runner");
    if (runner == 0)
        become_runner(settings);
    int status = 0;
    waitpid(runner, &status, 0);
    // This is how the kernel tells of a reboot or a halt within such a namespace.
    bool was_asked =
        WIFSIGNALED(status) && (WTERMSIG(status) == SIGHUP || WTERMSIG(status) == SIGINT);
    setup_halt(was_asked ? "a process asked for a reboot or a halt" : "the runner has ended");
}
