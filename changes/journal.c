#include "changes/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "changes/state.h"
#include "files/descriptor.h"

enum { MAX_DEPTH = 128 };

bool journal_open(struct journal *journal, struct wire_view request) {
    struct wire_view record = wire_get(request, TAG_RECORD);
    *journal = (struct journal){ .log = -1, .data = -1 };
    if (!spool_read_id(journal->id, wire_get(record, TAG_CHANGE)))
        return false;
    journal->record = record;
    journal->is_required = wire_number(record, TAG_REQUIRED);
    spool_folder();
    return true;
}

// The sandbox's image may have a link on the way to a mount.
static void find_roots(struct journal *journal) {
    wire_each (root, journal->record, TAG_ROOT) {
        char *path = wire_copy(root);
        manifest_add(&journal->roots, path)->twin = realpath(path, NULL);
        free(path);
    }
}

// Lends what follows the folder in a path that is within it, or NULL.
static const char *below(const char *path, const char *folder) {
    size_t length = folder && folder[1] ? strlen(folder) : 0;
    bool is_within =
        folder && strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
    return is_within ? path + length : NULL;
}

// Gives the path by the innermost root that holds it, and lends that; or NULL if none does.
static const char *find_root(struct journal *journal, const char *found, char path[PATH_MAX]) {
    const char *root = NULL, *shortest = NULL;
    if (!journal->roots.count)
        find_roots(journal);
    for (size_t i = 0; i < journal->roots.count; i++) {
        const struct change_entry *candidate = journal->roots.entries[i];
        const char *rest = below(found, candidate->twin) ? below(found, candidate->twin)
                                                         : below(found, candidate->path);
        if (rest && (!root || strlen(rest) < strlen(shortest))) {
            root = candidate->path;
            shortest = rest;
        }
    }
    if (!root || below(found, "/proc") || below(found, "/sys") || below(found, "/dev"))
        return NULL;
    return snprintf(path, PATH_MAX, "%s%s", root[1] ? root : "", shortest) < PATH_MAX ? root : NULL;
}

static int refuse_if_required(struct journal *journal) {
    journal->has_refused |= journal->is_required;
    errno = EPERM;
    return journal->is_required ? -1 : 0;
}

int journal_note_gap(struct journal *journal, enum wire_gap gap) {
    if (!journal->is_required && !journal->manifest.gap)
        journal->manifest.gap = gap;
    return refuse_if_required(journal);
}

static int append(struct journal *journal, const struct change_entry *entry) {
    auto_wire bytes = { 0 };
    if (entry)
        manifest_write_entry(entry, &bytes);
    else
        wire_put_text(&bytes, TAG_TEXT, journal->manifest.label);
    return descriptor_write(journal->log, bytes.data, bytes.length);
}

// The lock is taken while the journal has no name yet, so that nobody takes it for abandoned.
static int create_files(struct journal *journal) {
    struct spool_name draft = spool_name(journal->id, ".new"),
                      data = spool_name(journal->id, SPOOL_DATA);
    enum { FLAGS = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC };
    if (journal->room < 0 || (journal->room = spool_room()) < 0)
        return -1;
    journal->manifest.label = wire_text(journal->record, TAG_TEXT);
    if ((journal->log = openat(spool_folder(), draft.text, FLAGS, 0600)) >= 0 &&
        flock(journal->log, LOCK_EX) == 0 && append(journal, NULL) == 0 &&
        renameat(spool_folder(), draft.text, spool_folder(),
                 spool_name(journal->id, SPOOL_JOURNAL).text) == 0 &&
        (journal->data = openat(spool_folder(), data.text, FLAGS, 0600)) >= 0)
        return 0;
    unlinkat(spool_folder(), draft.text, 0);
    spool_drop(journal->id);
    descriptor_close(&journal->log);
    journal->room = -1;
    return -1;
}

static void copy_content(struct journal *journal, struct change_entry *entry,
                         const struct place *place) {
    struct file_state *before = &entry->before;
    before->size = place->status.st_size;
    before->offset = journal->data_size;
    if (before->size > CHANGE_MAX_FILE)
        entry->gap = GAP_LARGE_FILE;
    else if (journal->data_size + before->size > journal->room)
        entry->gap = journal->room == CHANGE_MAX_BYTES ? GAP_LARGE_CHANGE : GAP_NO_ROOM;
    else if (state_prove(before, place, PROOF_DIGEST, journal->data) < 0)
        entry->gap = errno == ENOSPC || errno == EDQUOT ? GAP_NO_ROOM : GAP_UNREADABLE;
    else
        journal->data_size += before->size;
    if (!entry->gap)
        return;
    // It counts against the change only if the file turns out to differ.
    (void)!ftruncate(journal->data, journal->data_size);
    *before = (struct file_state){ before->mode, before->uid, before->gid,
                                   .size = place->status.st_size, .offset = -1 };
    state_prove(before, place, PROOF_TIME, -1);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(((const struct change_entry *)a)->path, ((const struct change_entry *)b)->path);
}

static struct change_entry *find_entry(const struct journal *journal, const char *path) {
    struct change_entry **found =
        tfind(&(struct change_entry){ (char *)path }, &journal->by_path, compare_paths);
    return found ? *found : NULL;
}

bool journal_has_made(const struct journal *journal, const char *path) {
    const struct change_entry *entry = find_entry(journal, path);
    return entry && !entry->before.mode;
}

static struct change_entry *add_entry(struct journal *journal, const char *path, const char *root,
                                      const struct place *place) {
    struct change_entry *entry = manifest_add(&journal->manifest, path);
    entry->root_length = strlen(root);
    entry->before = state_of(place);
    if (entry->before.mode) {
        entry->was.device = place->status.st_dev;
        entry->was.inode = place->status.st_ino;
        entry->was.links = place_is(place, S_IFREG) ? place->status.st_nlink : 1;
    }
    journal->path_bytes += (int64_t)strlen(path);
    if (!tsearch(entry, &journal->by_path, compare_paths))
        abort();
    return entry;
}

// A change of owner or mode needs no copy, so `chown -R` on a large volume can still be undone.
static bool needs_copy(const struct change_entry *entry, const struct place *place,
                       enum touch touch) {
    return state_has_content(&entry->before) && !entry->before.proof &&
           place_is(place, entry->before.mode & S_IFMT) &&
           (touch != TOUCH_STATUS || entry->was.links > 1 || place_is(place, S_IFLNK));
}

// Gives the entry, or NULL if the place is outside the roots or past a limit.
static struct change_entry *note_one(struct journal *journal, const struct place *place,
                                     enum touch touch, int *result) {
    char path[PATH_MAX];
    const char *root = find_root(journal, place->path, path);
    struct change_entry *entry = root ? find_entry(journal, path) : NULL;
    bool is_new = root && !entry;
    if (is_new && (journal->manifest.count == CHANGE_MAX_PATHS ||
                   journal->path_bytes > CHANGE_MAX_PATH_BYTES))
        *result |= journal_note_gap(journal, GAP_MANY_PATHS);
    else if (is_new && journal->log < 0 && create_files(journal) < 0)
        *result |= journal_note_gap(journal, GAP_NO_ROOM);
    else if (is_new)
        entry = add_entry(journal, path, root, place);
    bool is_copied = entry && needs_copy(entry, place, touch);
    if (is_copied)
        copy_content(journal, entry, place);
    // The file is only for a crash; what is in memory makes the manifest.
    if (entry && (is_new || is_copied))
        append(journal, entry);
    if (entry && entry->gap)
        *result |= refuse_if_required(journal);
    return entry;
}

struct visit {
    struct journal *journal;
    int result;
    const struct place *twin; // where the folder that is being walked will be
    int depth;
};

static void note_name(const struct place *name, void *context) {
    struct visit *visit = context;
    note_one(visit->journal, name, TOUCH_NAME, &visit->result);
}

// It may have been renamed or linked here since that was found.
static bool has_unknown_names(const struct journal *journal, const struct place *place) {
    for (size_t i = 0;
         place_is(place, S_IFREG) && place->status.st_nlink > 1 && i < journal->manifest.count;
         i++) {
        const struct change_entry *entry = journal->manifest.entries[i];
        if (entry->lacks_names && entry->was.inode == place->status.st_ino &&
            entry->was.device == place->status.st_dev)
            return true;
    }
    return false;
}

int journal_note(struct journal *journal, const struct place *place, enum touch touch) {
    struct visit visit = { journal };
    if (!journal->record.data || (touch == TOUCH_CREATE && place->file >= 0))
        return 0;
    struct change_entry *entry = note_one(journal, place, touch, &visit.result);
    // Once a file is no longer the one that had this name, its names were noted as it came here.
    if (entry && entry->was.links > 1 && place->file >= 0 &&
        entry->was.inode == place->status.st_ino) {
        char root[PATH_MAX];
        snprintf(root, sizeof root, "%.*s", (int)entry->root_length, entry->path);
        size_t found = names_visit(&journal->names, root, &place->status, note_name, &visit);
        entry->lacks_names = found < entry->was.links;
    }
    if (entry && touch != TOUCH_NAME && has_unknown_names(journal, place))
        visit.result |= journal_note_gap(journal, GAP_OTHER_NAMES);
    errno = EPERM;
    return visit.result;
}

static int note_moved(struct visit *visit, const struct place *from, const struct place *to);

static int note_moved_child(struct place *child, void *context, struct problem *problem) {
    struct visit *visit = context;
    auto_place twin = PLACE_NONE;
    if (place_is(visit->twin, S_IFDIR))
        place_child(&twin, visit->twin, child->name);
    if (snprintf(twin.path, sizeof twin.path, "%s/%s", visit->twin->path, child->name) >= PATH_MAX)
        visit->result |= journal_note_gap(visit->journal, GAP_MANY_PATHS);
    return note_moved(visit, child, &twin);
}

// Returns 1 once there is no use in going on.
static int note_moved(struct visit *visit, const struct place *from, const struct place *to) {
    struct journal *journal = visit->journal;
    struct visit inner = { journal, 0, to, visit->depth + 1 };
    struct problem ignored;
    visit->result |=
        journal_note(journal, from, TOUCH_NAME) | journal_note(journal, to, TOUCH_NAME);
    if (visit->result || journal->manifest.gap == GAP_MANY_PATHS ||
        journal->manifest.count == CHANGE_MAX_PATHS)
        return 1;
    if (!place_is(from, S_IFDIR))
        return 0;
    int walked =
        inner.depth < MAX_DEPTH ? place_each_child(from, note_moved_child, &inner, &ignored) : -1;
    visit->result |= inner.result | (walked < 0 ? journal_note_gap(journal, GAP_UNREADABLE) : 0);
    return walked != 0;
}

// All that a folder holds leaves one path and comes to another.
int journal_note_move(struct journal *journal, const struct place *from, const struct place *to) {
    struct visit visit = { journal };
    char path[PATH_MAX];
    // No rename leads out of a mount or into one, so it fails unless both are recorded.
    if (!journal->record.data || from->file < 0 || !find_root(journal, from->path, path) ||
        !find_root(journal, to->path, path))
        return 0;
    if (note_moved(&visit, from, to) && !visit.result)
        visit.result = journal_note_gap(journal, GAP_MANY_PATHS);
    errno = EPERM;
    return visit.result;
}

static struct journal *follower;

static int note_write(const struct place *place) {
    return journal_note(follower, place, TOUCH_CONTENT);
}

void journal_follow_writes(struct journal *journal) {
    follower = journal;
    place_before_write = journal ? note_write : NULL;
}

static void keep_entry(void *entry) {
}

void journal_close(struct journal *journal) {
    if (follower == journal)
        journal_follow_writes(NULL);
    tdestroy(journal->by_path, keep_entry);
    manifest_free(&journal->manifest);
    manifest_free(&journal->roots);
    names_free(&journal->names);
    descriptor_close(&journal->log);
    descriptor_close(&journal->data);
    *journal = (struct journal){ .log = -1, .data = -1 };
}
