#include "common/files/merge.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "common/files/lock.h"
#include "common/files/replace.h"

// Closes many descriptors in the background. To close the last one of a replaced file frees its
// blocks, and some file systems wait for the disk each time. That can be most of a copy's time.

enum { CLOSER_THREADS = 8, CLOSER_BATCH = 64 };

// All zeroes is empty.
struct closer {
    int waiting[CLOSER_BATCH], waiting_count;
    int closing[CLOSER_BATCH];
    atomic_int closing_count;
    pthread_t threads[CLOSER_THREADS];
    int thread_count;
};

#define auto_closer __attribute__((cleanup(closer_finish))) struct closer

enum { FDS_FOR_A_THREAD = CLOSER_BATCH / CLOSER_THREADS };

static void *close_some(void *context) {
    struct closer *closer = context;
    for (int at; (at = --closer->closing_count) >= 0;)
        close(closer->closing[at]);
    return NULL;
}

// If no thread could be started, this closes the whole batch itself.
static void finish_batch(struct closer *closer) {
    close_some(closer);
    while (closer->thread_count)
        pthread_join(closer->threads[--closer->thread_count], NULL);
}

static void start_batch(struct closer *closer) {
    finish_batch(closer);
    memcpy(closer->closing, closer->waiting, sizeof closer->closing);
    closer->closing_count = closer->waiting_count;
    while (closer->thread_count < closer->waiting_count / FDS_FOR_A_THREAD &&
           pthread_create(&closer->threads[closer->thread_count], NULL, close_some, closer) == 0)
        closer->thread_count++;
    closer->waiting_count = 0;
}

// Takes *fd, unless it is negative, and makes it so.
static void closer_add(struct closer *closer, int *fd) {
    if (*fd >= 0)
        closer->waiting[closer->waiting_count++] = *fd;
    *fd = -1;
    if (closer->waiting_count == CLOSER_BATCH)
        start_batch(closer);
}

// Returns when all are closed. No thread outlives it.
static void closer_finish(struct closer *closer) {
    start_batch(closer);
    finish_batch(closer);
}

// What is done for each staged entry and its target. For a folder, that comes before its entries.
struct walk;
typedef int pair_action(const struct walk *walk, struct place *staged, struct place *target,
                        struct problem *problem);

struct walk {
    pair_action *act;
    const struct merge_rules *rules;
    struct closer *replaced;
    size_t top_length;          // of the whole target's path
    const struct place *folder; // the target of the entries that are being visited
};

static bool is_excluded(const struct walk *walk, const struct place *target) {
    const char *below = target->path + walk->top_length;
    wire_each (excluded, walk->rules->exclusions, TAG_EXCLUDE)
        if (wire_is(excluded, below + (*below == '/')))
            return true;
    return false;
}

static place_visit visit_child;

static int visit_pair(struct walk walk, struct place *staged, struct place *target,
                      struct problem *problem) {
    bool is_new = target->file < 0;
    if (walk.act(&walk, staged, target, problem) < 0)
        return -1;
    if (!place_is(staged, S_IFDIR))
        return 0;
    walk.folder = target;
    if (place_each_child(staged, visit_child, &walk, problem) < 0)
        return -1;
    if (is_new && target->file >= 0)
        utimensat(AT_FDCWD, place_alias(target).path,
                  (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, staged->status.st_mtim }, 0);
    return 0;
}

static int visit_child(struct place *staged, void *context, struct problem *problem) {
    const struct walk *walk = context;
    auto_place target = PLACE_NONE;
    // While checking, the folder may not have been made yet.
    if (walk->folder->file < 0)
        return visit_pair(*walk, staged, &target, problem);
    if (place_child(&target, walk->folder, staged->name) < 0)
        return problem_from_errno(problem, "write", target.path);
    return is_excluded(walk, &target) ? 0 : visit_pair(*walk, staged, &target, problem);
}

static bool is_in_the_way(const struct place *staged, const struct place *target) {
    if (place_is(staged, S_IFDIR) || place_is(target, S_IFDIR))
        return target->file >= 0 && !(place_is(staged, S_IFDIR) && place_is(target, S_IFDIR));
    return target->file >= 0 && !place_is(target, S_IFREG) && !place_is(target, S_IFLNK) &&
           !(place_is(staged, S_IFIFO) && place_is(target, S_IFIFO));
}

static bool can_write(const struct place *staged, const struct place *target) {
    if (place_is(staged, S_IFREG) && place_is(target, S_IFREG))
        return replace_is_possible(target);
    return target->folder < 0 || place_is(target, S_IFDIR) ||
           faccessat(target->folder, ".", W_OK, 0) == 0;
}

static int check_pair(const struct walk *walk, struct place *staged, struct place *target,
                      struct problem *problem) {
    if (is_in_the_way(staged, target))
        return problem_set(problem, PROBLEM_INVALID,
                           "%.250s is in the way, since it is not of the same kind as what is "
                           "copied; nothing was changed",
                           target->path);
    if (!can_write(staged, target))
        return problem_from_errno(problem, "write", target->path);
    if (!place_is(staged, S_IFREG) || target->file < 0)
        return 0;
    // With the data written before the rename, a crash leaves no empty file where there was a whole
    // one. An fsync would also flush the disk's cache, once for each file.
    enum {
        WRITE_AND_WAIT =
            SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER
    };
    auto_fd fd = place_open(staged, O_RDONLY);
    return fd < 0 || (sync_file_range(fd, 0, 0, WRITE_AND_WAIT) < 0 && fsync(fd) < 0)
               ? problem_from_errno(problem, "write", target->path)
               : 0;
}

static int put_link(const struct place *staged, const struct place *target,
                    struct problem *problem) {
    char text[PATH_MAX];
    if (place_read_link(staged, text, problem) < 0)
        return -1;
    return replace_special(target, text, 0, problem);
}

static int put_file(const struct walk *walk, struct place *staged, struct place *target,
                    struct problem *problem) {
    bool drops_set_id = walk->rules->drops_set_id && place_is(target, S_IFREG);
    struct replacement replacement = { .draft = staged,
                                       .mode =
                                           (drops_set_id ? target : staged)->status.st_mode & 0777,
                                       .forces_mode = drops_set_id };
    if (replace_file(target, &replacement, problem) < 0)
        return -1;
    // A draft that could not be moved was copied, and the next one may need the old file's room.
    bool was_moved = faccessat(staged->folder, staged->name, F_OK, 0) < 0;
    if (was_moved)
        closer_add(walk->replaced, &target->file);
    return 0;
}

static int put_pair(const struct walk *walk, struct place *staged, struct place *target,
                    struct problem *problem) {
    mode_t mode = staged->status.st_mode & (S_ISVTX | 0777);
    if (place_is(staged, S_IFDIR))
        return !place_is(target, S_IFDIR) && place_make_folder(target, mode) < 0
                   ? problem_from_errno(problem, "write", target->path)
                   : 0;
    auto_lock lock = LOCK_NONE;
    if (lock_place(&lock, target) < 0)
        return problem_from_errno(problem, "write", target->path);
    if (place_is(staged, S_IFREG))
        return put_file(walk, staged, target, problem);
    return place_is(staged, S_IFLNK) ? put_link(staged, target, problem)
                                     : replace_special(target, NULL, mode, problem);
}

int merge_tree(struct place *staged, struct place *target, const struct merge_rules *rules,
               struct problem *problem) {
    auto_closer replaced = { 0 };
    struct walk walk = { check_pair, rules, &replaced, strlen(target->path) };
    if (visit_pair(walk, staged, target, problem) < 0)
        return -1;
    walk.act = put_pair;
    return visit_pair(walk, staged, target, problem);
}
