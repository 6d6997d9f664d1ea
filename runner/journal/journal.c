#include "runner/journal/journal.h"

#include <errno.h>
#include <search.h>
#include <stdio.h>

#include "common/files/descriptor.h"
#include "runner/journal/journal_internal.h"
#include "runner/journal/state.h"
#include "runner/journal/writers.h"

enum { MAX_DEPTH = 128, MAX_VANISHED = 4000 };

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
    wire_each (skipped, journal->record, TAG_EXCLUDE) {
        char *path = wire_copy(skipped);
        struct change_entry *entry = manifest_add(&journal->roots, path);
        entry->twin = realpath(path, NULL);
        entry->is_unchanged = true;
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
        if (rest && candidate->is_unchanged)
            return NULL;
        if (rest && (!root || strlen(rest) < strlen(shortest))) {
            root = candidate->path;
            shortest = rest;
        }
    }
    if (!root || below(found, "/proc") || below(found, "/sys") || below(found, "/dev"))
        return NULL;
    if (strlen(root) + strlen(shortest) >= PATH_MAX)
        return NULL;
    stpcpy(stpcpy(path, root[1] ? root : ""), shortest);
    return root;
}

bool journal_covers(struct journal *journal, const char *path) {
    char unused[PATH_MAX];
    return journal->record.data && find_root(journal, path, unused);
}

int journal_refuse(struct journal *journal, enum wire_gap gap, const char *path) {
    journal->refusal.count++;
    journal->refusal.gap = gap;
    snprintf(journal->refusal.path, sizeof journal->refusal.path, "%.255s", path ? path : "");
    errno = EPERM;
    return -1;
}

void journal_admit_gap(struct journal *journal, enum wire_gap gap) {
    if (journal->manifest.gap)
        return;
    journal->manifest.gap = gap;
    journal_log_gap(journal);
}

int journal_note_gap(struct journal *journal, enum wire_gap gap, const char *path) {
    if (journal->is_required)
        return journal_refuse(journal, gap, path);
    journal_admit_gap(journal, gap);
    return 0;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(((const struct change_entry *)a)->path, ((const struct change_entry *)b)->path);
}

static int compare_inodes(const void *a, const void *b) {
    return memcmp(&((const struct change_entry *)a)->was, &((const struct change_entry *)b)->was,
                  2 * sizeof(uint64_t));
}

static struct change_entry *find_entry(const struct journal *journal, const char *path) {
    struct change_entry **found =
        tfind(&(struct change_entry){ (char *)path }, &journal->by_path, compare_paths);
    return found ? *found : NULL;
}

bool journal_has_made(const struct journal *journal, const char *path) {
    // It is nearly always the one that was made last.
    const struct change_entry *entry = journal->manifest.entries[journal->manifest.count - 1];
    entry = strcmp(entry->path, path) == 0 ? entry : find_entry(journal, path);
    return entry && !entry->before.mode;
}

void journal_note_shared(struct journal *journal, const char *found) {
    char path[PATH_MAX];
    struct change_entry *entry = find_root(journal, found, path) ? find_entry(journal, path) : NULL;
    if (entry)
        entry->is_shared = true;
}

static int64_t weight_of(const struct change_entry *entry) {
    return (int64_t)(strlen(entry->path) + entry->attributes.length / 4);
}

static void drop_entry(struct journal *journal, size_t index) {
    struct change_entry *entry = journal->manifest.entries[index];
    journal->path_bytes -= weight_of(entry);
    tdelete(entry, &journal->by_path, compare_paths);
    manifest_remove(&journal->manifest, index);
}

// Editors and compilers make many names that are soon gone again. Those are no part of the change.
static void drop_vanished(struct journal *journal) {
    auto_finder finder = FINDER_NONE;
    auto_place place = PLACE_NONE;
    for (size_t i = journal->manifest.count; i-- > 0;) {
        struct change_entry *entry = journal->manifest.entries[i];
        if (entry->has_vanished && (!finder_find(&finder, entry, &place) || place.file < 0))
            drop_entry(journal, i);
        else
            entry->has_vanished = false;
    }
    journal->vanished = 0;
    if (journal_rewrite_log(journal) < 0)
        journal_admit_gap(journal, GAP_NO_ROOM);
}

static bool is_full(const struct journal *journal) {
    return (int64_t)journal->manifest.count - journal->vanished >= CHANGE_MAX_PATHS ||
           journal->path_bytes > CHANGE_MAX_PATH_BYTES;
}

// Returns why it could not.
static enum wire_gap add_entry(struct journal *journal, const char *path, const char *root,
                               const struct place *place) {
    if (is_full(journal))
        return GAP_MANY_PATHS;
    if (journal->log < 0 && journal_create_files(journal) < 0)
        return GAP_NO_ROOM;
    struct change_entry *entry = manifest_add(&journal->manifest, path);
    entry->root_length = strlen(root);
    entry->before = state_of(place);
    if (entry->before.mode) {
        entry->was.device = place->status.st_dev;
        entry->was.inode = place->status.st_ino;
        entry->was.links = place_is(place, S_IFREG) ? place->status.st_nlink : 1;
    }
    enum wire_gap gap = state_read_attributes(&entry->before, place, &entry->attributes) < 0
                            ? GAP_UNREADABLE
                        : journal_log_entry(journal, entry, true) < 0 ? GAP_NO_ROOM
                                                                      : GAP_NONE;
    journal->path_bytes += weight_of(entry);
    if (!tsearch(entry, &journal->by_path, compare_paths))
        abort();
    if (gap)
        drop_entry(journal, journal->manifest.count - 1);
    return gap;
}

// Lends the entry whose state before is that of what is at the place now, or NULL if the change has
// itself made that.
static struct change_entry *find_origin(const struct journal *journal, struct change_entry *entry,
                                        const struct place *place) {
    struct change_entry wanted = { .was = { place->status.st_dev, place->status.st_ino } };
    struct change_entry **moving =
        place->file < 0 ? NULL : tfind(&wanted, &journal->moving, compare_inodes);
    if (moving)
        return *moving;
    return !entry->is_moving && place_is(place, entry->before.mode & S_IFMT) ? entry : NULL;
}

// A rename needs no copy, as long as the inode is sure to be found again when the change ends.
static bool can_follow(const struct change_entry *origin, const struct place *place) {
    return !origin->is_touched && origin->was.inode == place->status.st_ino &&
           (place_is(place, S_IFDIR) || place->status.st_nlink == 1);
}

static int follow(struct journal *journal, struct change_entry *origin) {
    if (origin->is_moving)
        return 0;
    origin->is_moving = true;
    if (!tsearch(origin, &journal->moving, compare_inodes))
        abort();
    return journal_log_entry(journal, origin, false) < 0
               ? journal_note_gap(journal, GAP_NO_ROOM, origin->path)
               : 0;
}

// Before a write that may destroy what the entry's path held.
static int preserve(struct journal *journal, struct change_entry *origin, const struct place *place,
                    enum touch touch) {
    bool has_writer = touch != TOUCH_STATUS && writers_have(place);
    enum wire_gap gap = has_writer && touch == TOUCH_CONTENT ? GAP_IN_USE : GAP_NONE;
    if (!(gap && journal->is_required) && state_has_content(&origin->before)) {
        enum wire_gap failure = journal_copy(journal, origin, place);
        gap = failure ? failure : gap;
    }
    if (gap && journal->is_required)
        return journal_refuse(journal, gap, place->path);
    // It counts against the change only if the file turns out to differ.
    if ((origin->gap = gap) && origin->before.offset < 0) {
        origin->before.size = place->status.st_size;
        state_prove(&origin->before, place, PROOF_TIME, -1);
    }
    if (origin->is_moving)
        tdelete(origin, &journal->moving, compare_inodes);
    origin->is_moving = false;
    origin->is_touched = true;
    origin->had_writer = has_writer && touch != TOUCH_CONTENT;
    return journal_log_entry(journal, origin, false) < 0
               ? journal_note_gap(journal, GAP_NO_ROOM, place->path)
               : 0;
}

static int note_origin(struct journal *journal, struct change_entry *origin,
                       const struct place *place, enum touch touch) {
    // A change of owner or mode needs no copy, so `chown -R` on a large volume can still be undone.
    if (!origin || origin->is_touched ||
        (touch == TOUCH_STATUS && origin->was.links == 1 && !place_is(place, S_IFLNK)))
        return 0;
    return touch == TOUCH_MOVE && can_follow(origin, place)
               ? follow(journal, origin)
               : preserve(journal, origin, place, touch);
}

// Gives the entry, or NULL if the place is outside the roots or past a limit.
static struct change_entry *note_one(struct journal *journal, const struct place *place,
                                     enum touch touch, int *result) {
    char path[PATH_MAX];
    const char *root = find_root(journal, place->path, path);
    if (!root)
        return NULL;
    struct change_entry *entry = find_entry(journal, path);
    enum wire_gap gap = entry ? GAP_NONE : add_entry(journal, path, root, place);
    if (gap) {
        *result |= journal_note_gap(journal, gap, place->path);
        return NULL;
    }
    entry = entry ? entry : journal->manifest.entries[journal->manifest.count - 1];
    journal->vanished -= entry->has_vanished;
    entry->has_vanished =
        !entry->before.mode && place->file >= 0 && (touch == TOUCH_MOVE || touch == TOUCH_NAME);
    journal->vanished += entry->has_vanished;
    *result |= note_origin(journal, find_origin(journal, entry, place), place, touch);
    return entry;
}

struct walk {
    struct journal *journal;
    int result;
    enum touch at_target;     // what a move does to what it finds there
    const struct place *twin; // where the folder that is being walked will be
    int depth;
};

static void note_name(const struct place *name, void *context) {
    struct walk *walk = context;
    note_one(walk->journal, name, TOUCH_NAME, &walk->result);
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

static int note_all_names(struct journal *journal, const struct place *place, enum touch touch) {
    struct walk walk = { journal };
    struct change_entry *entry = note_one(journal, place, touch, &walk.result);
    // Once a file is no longer the one that had this name, its names were noted as it came here.
    if (entry && !walk.result && entry->was.links > 1 && place->file >= 0 &&
        entry->was.inode == place->status.st_ino) {
        char root[PATH_MAX];
        snprintf(root, sizeof root, "%.*s", (int)entry->root_length, entry->path);
        size_t found = names_visit(&journal->names, root, &place->status, note_name, &walk);
        entry->lacks_names = found < entry->was.links;
    }
    if (entry && touch != TOUCH_NAME && touch != TOUCH_MOVE && has_unknown_names(journal, place))
        walk.result |= journal_note_gap(journal, GAP_OTHER_NAMES, place->path);
    errno = EPERM;
    return walk.result;
}

// Only between two writes, since what has been noted as vanishing may not have done so yet.
static void tidy(struct journal *journal) {
    if (journal->vanished >= MAX_VANISHED)
        drop_vanished(journal);
}

int journal_note(struct journal *journal, const struct place *place, enum touch touch) {
    if (!journal->record.data || (touch == TOUCH_CREATE && place->file >= 0))
        return 0;
    tidy(journal);
    return note_all_names(journal, place, touch);
}

void journal_adopt(struct journal *journal, const struct place *file) {
    char path[PATH_MAX];
    bool is_required = journal->is_required;
    journal->is_required = false;
    journal_note(journal, file, TOUCH_CONTENT);
    journal->is_required = is_required;
    struct change_entry *entry =
        find_root(journal, file->path, path) ? find_entry(journal, path) : NULL;
    if (entry && entry->gap == GAP_IN_USE)
        entry->gap = GAP_NONE;
}

static int note_moved(struct walk *walk, const struct place *from, const struct place *to);

static int note_moved_child(struct place *child, void *context, struct problem *problem) {
    struct walk *walk = context;
    auto_place twin = PLACE_NONE;
    if (place_is(walk->twin, S_IFDIR))
        place_child(&twin, walk->twin, child->name);
    if (snprintf(twin.path, sizeof twin.path, "%s/%s", walk->twin->path, child->name) >= PATH_MAX)
        walk->result |= journal_note_gap(walk->journal, GAP_MANY_PATHS, child->path);
    return note_moved(walk, child, &twin);
}

// Returns 1 once there is no use in going on.
static int note_moved(struct walk *walk, const struct place *from, const struct place *to) {
    struct journal *journal = walk->journal;
    struct walk inner = { journal, 0, walk->at_target, to, walk->depth + 1 };
    struct problem ignored;
    // What goes where nothing is recorded is as good as removed.
    walk->result |=
        note_all_names(journal, from, journal_covers(journal, to->path) ? TOUCH_MOVE : TOUCH_NAME);
    if (!walk->result)
        walk->result |= note_all_names(journal, to, walk->at_target);
    if (walk->result || (journal->manifest.gap && is_full(journal)))
        return 1;
    if (!place_is(from, S_IFDIR))
        return 0;
    int walked =
        inner.depth < MAX_DEPTH ? place_each_child(from, note_moved_child, &inner, &ignored) : -1;
    walk->result |=
        inner.result | (walked < 0 ? journal_note_gap(journal, GAP_UNREADABLE, from->path) : 0);
    return walked != 0;
}

// All that a folder holds leaves one path and comes to another.
static int note_move(struct journal *journal, const struct place *from, const struct place *to,
                     enum touch at_target) {
    struct walk walk = { journal, 0, at_target };
    if (from->file >= 0 &&
        (journal_covers(journal, from->path) || journal_covers(journal, to->path)))
        note_moved(&walk, from, to);
    errno = EPERM;
    return walk.result;
}

int journal_note_move(struct journal *journal, const struct place *from, const struct place *to) {
    tidy(journal);
    return note_move(journal, from, to, TOUCH_NAME);
}

int journal_note_exchange(struct journal *journal, const struct place *one,
                          const struct place *other) {
    return note_move(journal, one, other, TOUCH_MOVE) < 0
               ? -1
               : note_move(journal, other, one, TOUCH_MOVE);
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
    tdestroy(journal->moving, keep_entry);
    manifest_free(&journal->manifest);
    manifest_free(&journal->roots);
    names_free(&journal->names);
    descriptor_close(&journal->log);
    descriptor_close(&journal->data);
    *journal = (struct journal){ .log = -1, .data = -1 };
}
