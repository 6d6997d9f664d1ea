#include "changes/seal.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/time.h>
#include <unistd.h>

#include "changes/state.h"
#include "files/descriptor.h"

// Of the files as they are afterwards: how much is read for digests, and copied for a diff.
enum { MAX_READ = 2 * CHANGE_MAX_BYTES, MAX_SHOWN_BYTES = 2 << 20, MAX_SHOWN_FILES = 200 };

struct sealing {
    struct journal *journal;
    struct finder finder;
    int64_t read, shown_bytes, shown_files;
};

static enum proof choose_proof(struct sealing *sealing, const struct change_entry *entry) {
    const struct file_state *before = &entry->before, *after = &entry->after;
    if (S_ISREG(before->mode) && !before->proof)
        return PROOF_NONE;
    if (S_ISLNK(after->mode) || (before->proof == PROOF_DIGEST && before->size == after->size))
        return PROOF_DIGEST;
    if (before->proof == PROOF_TIME || after->size > CHANGE_MAX_FILE || sealing->read > MAX_READ)
        return PROOF_TIME;
    sealing->read += after->size;
    return PROOF_DIGEST;
}

static void prove_after(struct sealing *sealing, struct change_entry *entry,
                        const struct place *place) {
    struct journal *journal = sealing->journal;
    struct file_state *after = &entry->after;
    enum proof proof = state_has_content(after) ? choose_proof(sealing, entry) : PROOF_NONE;
    if (proof == PROOF_DIGEST && after->size <= CHANGE_MAX_SHOWN &&
        sealing->shown_files++ < MAX_SHOWN_FILES && sealing->shown_bytes < MAX_SHOWN_BYTES) {
        after->offset = journal->data_size;
        if (state_prove(after, place, proof, journal->data) == 0) {
            journal->data_size += after->size;
            sealing->shown_bytes += after->size;
            return;
        }
        *after = state_of(place);
    }
    if (state_prove(after, place, proof, -1) < 0)
        state_prove(after, place, PROOF_TIME, -1);
}

// Fills in the entry's state afterwards, and returns whether it differs.
static bool examine(struct sealing *sealing, struct change_entry *entry) {
    auto_place place = PLACE_NONE;
    if (finder_find(&sealing->finder, entry, &place) && sealing->finder.has_folder) {
        entry->folder.uid = sealing->finder.folder.status.st_uid;
        entry->folder.gid = sealing->finder.folder.status.st_gid;
    }
    entry->after = state_of(&place);
    // Only its owner or mode was touched, so it was someone else who removed it.
    if (S_ISREG(entry->before.mode) && !entry->before.proof && !S_ISREG(entry->after.mode))
        return false;
    prove_after(sealing, entry, &place);
    entry->kept_inode = entry->after.mode && entry->was.inode == place.status.st_ino;
    bool has_other_names =
        entry->was.links > 1 || (place_is(&place, S_IFREG) && place.status.st_nlink > 1);
    return !state_same_content(&entry->before, &entry->after) ||
           !state_same_status(&entry->before, &entry->after) ||
           (entry->was.inode && has_other_names && !entry->kept_inode);
}

static int by_inode(const void *a, const void *b) {
    const struct change_entry *one = *(struct change_entry *const *)a,
                              *other = *(struct change_entry *const *)b;
    if (one->was.inode != other->was.inode || one->was.device != other->was.device)
        return memcmp(&one->was, &other->was, 2 * sizeof(uint64_t));
    return other->is_unchanged - one->is_unchanged;
}

// The names of one file are joined again to one of them: to an unchanged one, if there is any.
static void choose_twins(struct manifest *manifest) {
    const struct change_entry *first = NULL;
    qsort(manifest->entries, manifest->count, sizeof(struct change_entry *), by_inode);
    for (size_t i = 0; i < manifest->count; i++) {
        struct change_entry *entry = manifest->entries[i];
        if (entry->was.links > 1 && first && first->was.inode == entry->was.inode &&
            first->was.device == entry->was.device && first->root_length == entry->root_length)
            entry->twin = wire_copy((struct wire_view){ first->path, strlen(first->path) });
        else
            first = entry;
    }
}

static enum wire_gap gap_of(const struct change_entry *entry) {
    bool is_device = S_ISCHR(entry->before.mode) || S_ISBLK(entry->before.mode);
    if (is_device && !state_same_content(&entry->before, &entry->after))
        return GAP_UNREADABLE;
    return entry_needs_copy(entry) && entry->before.offset < 0
               ? (entry->gap ? entry->gap : GAP_INTERRUPTED)
               : GAP_NONE;
}

static void keep_differences(struct journal *journal) {
    struct manifest *manifest = &journal->manifest;
    struct sealing sealing = { journal, FINDER_NONE };
    manifest_sort(manifest);
    for (size_t i = 0; i < manifest->count; i++)
        manifest->entries[i]->is_unchanged = !examine(&sealing, manifest->entries[i]);
    finder_close(&sealing.finder);
    choose_twins(manifest);
    for (size_t i = manifest->count; i-- > 0;) {
        if (manifest->entries[i]->is_unchanged)
            manifest_remove(manifest, i);
        else if (!manifest->gap)
            manifest->gap = gap_of(manifest->entries[i]);
    }
}

// The journal is overwritten, since on a full disk its blocks may be all the room that there is.
static bool write_manifest(struct journal *journal) {
    auto_wire bytes = { 0 };
    struct timeval now;
    gettimeofday(&now, NULL);
    journal->manifest.time_us = now.tv_sec * INT64_C(1000000) + now.tv_usec;
    manifest_write(&journal->manifest, &bytes);
    return lseek(journal->log, 0, SEEK_SET) == 0 &&
           descriptor_write(journal->log, bytes.data, bytes.length) == 0 &&
           ftruncate(journal->log, (off_t)bytes.length) == 0 &&
           renameat(spool_folder(), spool_name(journal->id, SPOOL_JOURNAL).text, spool_folder(),
                    spool_name(journal->id, SPOOL_MANIFEST).text) == 0;
}

struct sealed seal_journal(struct journal *journal) {
    if (journal->manifest.count)
        keep_differences(journal);
    struct sealed sealed = { .gap = journal->manifest.gap, .has_refused = journal->has_refused };
    if (journal->manifest.count && write_manifest(journal)) {
        memcpy(sealed.id, journal->id, sizeof sealed.id);
    } else if (journal->log >= 0) {
        sealed.gap = journal->manifest.count ? GAP_NO_ROOM : sealed.gap;
        spool_drop(journal->id);
    }
    journal_close(journal);
    return sealed;
}

static void read_log(struct journal *journal) {
    auto_wire bytes = { 0 };
    off_t size = lseek(journal->log, 0, SEEK_END);
    size_t wanted = size < 0 || size > 2 * (off_t)CHANGE_MAX_MANIFEST ? 0 : (size_t)size;
    ssize_t got = pread(journal->log, wire_extend(&bytes, wanted), wanted, 0);
    // Whatever comes before any damage is worth keeping.
    if (!manifest_read(&journal->manifest,
                       (struct wire_view){ bytes.data, got < 0 ? 0 : (size_t)got }) &&
        journal->manifest.count)
        manifest_remove(&journal->manifest, journal->manifest.count - 1);
}

void seal_abandoned(const char *id) {
    enum { FLAGS = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC };
    struct spool_name name = spool_name(id, SPOOL_JOURNAL);
    struct journal journal = { .log = openat(spool_folder(), name.text, FLAGS), .data = -1 };
    // Its writer may have sealed it between our open and our lock.
    if (journal.log < 0 || flock(journal.log, LOCK_EX | LOCK_NB) < 0 ||
        faccessat(spool_folder(), name.text, F_OK, 0) < 0) {
        journal_close(&journal);
        return;
    }
    snprintf(journal.id, sizeof journal.id, "%s", id);
    journal.data = openat(spool_folder(), spool_name(id, SPOOL_DATA).text, FLAGS | O_CREAT, 0600);
    journal.data_size = lseek(journal.data, 0, SEEK_END);
    read_log(&journal);
    journal.manifest.gap = GAP_INTERRUPTED;
    seal_journal(&journal);
}

void sealed_write(const struct sealed *sealed, struct wire_out *out) {
    if (*sealed->id)
        wire_put_text(out, TAG_CHANGE, sealed->id);
    else if (sealed->gap)
        wire_put_number(out, TAG_GAP, sealed->gap);
    if (sealed->has_refused)
        wire_put_number(out, TAG_REFUSED, true);
}

int sealed_explain(const struct sealed *sealed, struct problem *problem) {
    if (!sealed->has_refused)
        return -1;
    return problem_set(problem, PROBLEM_FORBIDDEN,
                       "a write could not be recorded, since it is past a limit or the disk is "
                       "full, and sandbox.undo=required forbids that");
}
