#include "runner/record/overlap.h"

#include <search.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "runner/journal/writers.h"

// Watches count against a limit that the host's other programs share.
enum { MAX_WATCHES = 256, MAX_FILES = 4096 };

struct watched {
    int watch;
    const char *name; // in the watched folder; "" if the file itself is watched
    char *path;
    int opens; // of the job's, that have not been closed
    bool existed, is_shared;
};

// It stays open from job to job, since closing it takes milliseconds.
static int notifier = -1;
static int watches[MAX_WATCHES];
static size_t watch_count, file_count;
static struct watched *files[MAX_FILES];
static void *by_name;

static int compare(const void *a, const void *b) {
    const struct watched *one = a, *other = b;
    return one->watch != other->watch ? one->watch - other->watch : strcmp(one->name, other->name);
}

static struct watched *find(int watch, const char *name) {
    struct watched **found = tfind(&(struct watched){ watch, name }, &by_name, compare);
    return found ? *found : NULL;
}

static bool has_writer(const struct watched *file) {
    auto_place place = PLACE_NONE;
    struct place_request request = { file->path, .verb = "read" };
    return place_resolve(&place, &request, &(struct problem){ 0 }) == 0 && writers_have(&place);
}

static void note_event(struct journal *journal, const struct inotify_event *event) {
    struct watched *file = find(event->wd, event->len ? event->name : "");
    if (!file || file->is_shared || !(event->mask & (IN_MODIFY | IN_CLOSE_WRITE)))
        return;
    if (file->opens) {
        file->opens -= (event->mask & IN_CLOSE_WRITE) != 0;
        return;
    }
    // Setting a file's time, as tar does, is reported as a write. A real writer has the file open
    // still, or its close is the next event.
    file->is_shared = event->mask & IN_CLOSE_WRITE || has_writer(file);
    if (file->is_shared)
        journal_note_shared(journal, file->path);
}

void overlap_look(struct journal *journal) {
    static union {
        struct inotify_event aligned;
        char bytes[16384];
    } events;
    // An app that writes without pause must not keep us here.
    for (int reads = 0; watch_count && reads < 64; reads++) {
        ssize_t got = read(notifier, events.bytes, sizeof events.bytes);
        const struct inotify_event *event;
        for (ssize_t at = 0; at < got; at += (ssize_t)(sizeof *event + event->len))
            note_event(journal, event = (const void *)(events.bytes + at));
        if (got < (ssize_t)sizeof events.bytes / 2)
            return;
    }
}

static int watch(int fd) {
    if (notifier < 0)
        notifier = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watch_count == MAX_WATCHES || file_count == MAX_FILES)
        return -1;
    int made = inotify_add_watch(notifier, place_alias(&(struct place){ .file = fd }).path,
                                 IN_MODIFY | IN_CLOSE_WRITE | IN_EXCL_UNLINK);
    // The numbers only grow.
    if (made >= 0 && (!watch_count || made > watches[watch_count - 1]))
        watches[watch_count++] = made;
    return made;
}

// The events of a bound file go to the folder of its source, so it is watched itself.
static struct watched *begin_watching(const struct place *place) {
    bool is_alone = place->folder < 0 || place_is_mount(place);
    int number = watch(is_alone ? place->file : place->folder);
    struct watched *file = find(number, is_alone ? "" : place->name);
    if (file || number < 0)
        return file;
    if (!(file = malloc(sizeof *file)))
        abort();
    char *path = wire_copy((struct wire_view){ place->path, strlen(place->path) });
    *file = (struct watched){ number, is_alone ? "" : strrchr(path, '/') + 1, path,
                              .existed = place->file >= 0 };
    if (!tsearch(file, &by_name, compare))
        abort();
    return files[file_count++] = file;
}

static struct watched *find_by_path(const char *path) {
    for (size_t i = file_count; i-- > 0;)
        if (strcmp(files[i]->path, path) == 0)
            return files[i];
    return NULL;
}

void overlap_note_open(struct journal *journal, const struct place *file) {
    if ((file->file >= 0 && !place_is(file, S_IFREG)) || !journal_covers(journal, file->path))
        return;
    overlap_look(journal);
    // By its descriptor alone, as /dev/stdout leads to it, a file has no folder to ask.
    struct watched *watched = file->folder < 0 ? find_by_path(file->path) : NULL;
    if (watched || (watched = begin_watching(file)))
        watched->opens++;
}

// The job may close the file under its new name.
void overlap_note_move(struct journal *journal, const struct place *from, const struct place *to) {
    if (!place_is(from, S_IFREG) || !journal_covers(journal, to->path))
        return;
    overlap_look(journal);
    struct watched *old = find_by_path(from->path), *moved = old ? begin_watching(to) : NULL;
    if (moved && moved != old)
        moved->opens += old->opens;
}

// One who opened the file while the job had it too, and still has it, has caused no stray event.
void overlap_look_last(struct journal *journal) {
    overlap_look(journal);
    for (size_t i = 0; i < file_count; i++)
        if (files[i]->existed && !files[i]->opens && has_writer(files[i]))
            journal_note_shared(journal, files[i]->path);
}

static void free_watched(void *file) {
    free(((struct watched *)file)->path);
    free(file);
}

void overlap_forget(void) {
    while (watch_count)
        inotify_rm_watch(notifier, watches[--watch_count]);
    tdestroy(by_name, free_watched);
    by_name = NULL;
    file_count = 0;
}
