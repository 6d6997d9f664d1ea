#include "runner/jobs/disks.h"

#include <dirent.h>
#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "runner/app/app.h"
#include "runner/core/floor.h"
#include "runner/core/loop.h"
#include "runner/jobs/jobs.h"
#include "runner/jobs/proctree.h"

enum {
    MAX_DISKS = 64,
    ALWAYS_SMALL = 64 << 10,
    FASTEST_BYTES_PER_MS = 4 << 20,
    REACTION_MS = 10, // that we may need to be scheduled, and to kill
    LONGEST_PAUSE_MS = 500,
    MACHINE_GRACE_MS = 1000, // for a guest to take back a copy that did not fit
};

// A writable mount. Several may lie on one real disk.
static struct disk {
    long mount;
    int64_t free, floor;
    int64_t lost; // since the last look, if it is now below its floor
    int fd;
    bool is_in_memory;
} disks[MAX_DISKS];
static size_t disk_count;
static int64_t looked_at_ms, next_look_ms;
static struct {
    pid_t pid;
    struct disk_use use;
    const struct disk *drained; // by it, when its grace began
    int64_t grace_ends_ms;
} machine;

static bool is_of_kind(const struct mntent *mount, const char *const *kinds) {
    while (*kinds && strncmp(mount->mnt_type, *kinds, strlen(*kinds)) != 0)
        kinds++;
    return *kinds;
}

// Or shared into a guest, such as Docker Desktop's: either way, writes do not count as storage.
static bool is_in_memory(const struct mntent *mount) {
    return is_of_kind(
        mount, (const char *[]){ "tmpfs", "9p", "virtiofs", "fakeowner", "fuse.grpcfuse", NULL });
}

// Asking a file system of the network for its free space could block the loop.
static bool is_guarded(const struct mntent *mount) {
    static const char *const local[] = { "overlay", "ext",      "xfs",  "btrfs", "zfs",
                                         "f2fs",    "bcachefs", "vfat", "exfat", NULL };
    return (is_of_kind(mount, local) || is_in_memory(mount)) &&
           strncmp(mount->mnt_opts, "rw", 2) == 0 && strncmp(mount->mnt_dir, "/dev", 4) != 0 &&
           strncmp(mount->mnt_dir, "/proc/", 6) != 0;
}

static void add_disk(const char *root, const struct mntent *mount) {
    char path[PATH_MAX];
    struct statvfs space;
    snprintf(path, sizeof path, "%s%s", root, mount->mnt_dir);
    int fd = open(path, O_PATH | O_CLOEXEC);
    if (fstatvfs(fd, &space) < 0 || !floor_of(&space)) {
        descriptor_close(&fd);
        return;
    }
    disks[disk_count++] = (struct disk){
        .mount = procfs_mount_of(getpid(), fd, NULL),
        .floor = floor_of(&space) / (machine.pid ? 2 : 1),
        .fd = fd,
        .is_in_memory = is_in_memory(mount),
    };
}

static void add_disks_of(pid_t pid, const char *root) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mounts", pid);
    FILE *mounts = setmntent(path, "re");
    for (const struct mntent *mount;
         mounts && disk_count < MAX_DISKS && (mount = getmntent(mounts));)
        if (is_guarded(mount))
            add_disk(root, mount);
    if (mounts)
        endmntent(mounts);
}

// Returns how long the disk can be left alone.
static int64_t measure(struct disk *disk, int64_t elapsed_ms) {
    struct statvfs space;
    if (fstatvfs(disk->fd, &space) < 0)
        return LONGEST_PAUSE_MS;
    int64_t free = (int64_t)(space.f_bavail * space.f_frsize), lost = MAX(disk->free - free, 0);
    int64_t soon_lost = MIN(lost / MAX(elapsed_ms, 1) * REACTION_MS, 2 * disk->floor);
    disk->free = free;
    disk->lost = free - soon_lost < disk->floor ? lost : 0;
    if (free < ALWAYS_SMALL && !lost)
        return LONGEST_PAUSE_MS; // there is nothing left to protect
    return disk->lost ? 0 : MAX(free - disk->floor, free / 4) / FASTEST_BYTES_PER_MS;
}

// Lends a disk that is running out, on which the process has a file open for writing; or NULL.
static const struct disk *find_written_disk(pid_t pid) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *descriptors = opendir(path);
    const struct disk *found = NULL;
    for (const struct dirent *entry; !found && descriptors && (entry = readdir(descriptors));) {
        int flags = 0;
        long mount = *entry->d_name == '.'
                         ? 0
                         : procfs_mount_of(pid, (int)strtol(entry->d_name, NULL, 10), &flags);
        for (size_t i = 0; i < disk_count && flags & (O_WRONLY | O_RDWR); i++)
            found = disks[i].lost && disks[i].mount == mount ? &disks[i] : found;
    }
    if (descriptors)
        closedir(descriptors);
    return found;
}

// What a job's processes have written: to storage, and to anything at all.
struct writing {
    const struct disk *disk;
    int64_t stored, sent;
    bool is_counted;
};

// A process's counts include those of the children that it has reaped.
static void add_process(struct writing *writing, pid_t pid) {
    char text[512];
    bool is_posing = procfs_pose_as(pid);
    writing->disk = writing->disk ? writing->disk : find_written_disk(pid);
    writing->is_counted |= procfs_read(pid, "io", text, sizeof text) > 0;
    if (is_posing)
        procfs_stop_posing();
    writing->stored += procfs_number(text, "\nwrite_bytes:");
    writing->sent += procfs_number(text, "\nwchar:");
}

// The app may be what fills the disk, so a job answers for no more than it has written itself.
// Returns whether it must be stopped.
static bool charge(struct disk_use *use, const struct writing *writing) {
    const struct disk *disk = writing->disk;

    int64_t written = disk->is_in_memory ? writing->sent : writing->stored;
    if (use->is_known)
        use->charged +=
            writing->is_counted ? MIN(disk->lost, MAX(written - use->written, 0)) : disk->lost;
    use->written = written;
    use->is_known = true;
    return use->charged > MIN(floor_allowance(disk->floor), MAX(disk->free, ALWAYS_SMALL));
}

static void look_for_writers(void) {
    auto_wire storage = { 0 };
    size_t count;
    struct process *all = procfs_list(&storage, &count);
    for (struct job *job = jobs_newest(); job; job = job->next) {
        if (!job_is_alive(job))
            continue;
        struct writing writing = { 0 };
        add_process(&writing, job->keeper);
        for (size_t i = proctree_descendants(all, count, job->keeper); i-- > 0;)
            add_process(&writing, all[i].pid);
        if (writing.disk && charge(&job->disk_use, &writing))
            job_stop_for_disk(job);
    }
}

static void look_at_machine(void) {
    struct writing writing = { 0 };
    add_process(&writing, machine.pid);
    if (writing.disk && !machine.drained && charge(&machine.use, &writing)) {
        machine.drained = writing.disk;
        machine.grace_ends_ms = loop_now_ms() + MACHINE_GRACE_MS;
    }
}

static void look(int64_t now) {
    if (!looked_at_ms)
        add_disks_of(getpid(), "");
    if (!looked_at_ms && app_pid())
        add_disks_of(app_pid(), app_root());
    int64_t pause = LONGEST_PAUSE_MS;
    bool is_running_out = false;
    for (size_t i = 0; i < disk_count; i++) {
        int64_t safe_for = measure(&disks[i], now - looked_at_ms);
        pause = MIN(pause, safe_for);
        is_running_out |= disks[i].lost > 0;
    }
    if (is_running_out && machine.pid)
        look_at_machine();
    else if (is_running_out)
        look_for_writers();
    looked_at_ms = now;
    next_look_ms = now + MAX(pause, 1);
}

void disks_turn(void) {
    if (!jobs_any_alive() && !machine.pid)
        return;
    if (loop_now_ms() >= next_look_ms)
        look(loop_now_ms());
    loop_wake_at(next_look_ms);
}

void disks_guard_machine(pid_t qemu) {
    machine.pid = qemu;
}

bool disks_are_filled_by_machine(void) {
    if (machine.drained && machine.drained->free >= machine.drained->floor) {
        machine.drained = NULL;
        machine.use.charged = 0;
    }
    return machine.drained && loop_now_ms() >= machine.grace_ends_ms;
}
