#include "runner/journal/seal.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/wire/gap.h"
#include "runner/journal/journal_internal.h"
#include "runner/journal/moves.h"
#include "runner/journal/state.h"

// Of the files as they are afterwards: how much is read for digests, and copied for a diff.
enum { MAX_READ = 2 * CHANGE_MAX_BYTES, MAX_SHOWN_BYTES = 2 << 20, MAX_SHOWN_FILES = 200 };

struct sealing {
    struct journal *journal; // NULL for an interim manifest, for which no content is read
    struct finder finder;
    struct moves moves;
    int64_t read, shown_bytes, shown_files;
};

static enum proof choose_proof(struct sealing *sealing, const struct change_entry *entry) {
    const struct file_state *before = &entry->before, *after = &entry->after;
    if (!sealing->journal)
        return PROOF_TIME;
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
    enum proof proof = choose_proof(sealing, entry);
    if (proof == PROOF_DIGEST && after->size <= CHANGE_MAX_SHOWN &&
        sealing->shown_files++ < MAX_SHOWN_FILES && sealing->shown_bytes < MAX_SHOWN_BYTES) {
        after->offset = journal->data_size;
        if (state_prove(after, place, proof, journal->data) == 0) {
            journal->data_size += after->size;
            sealing->shown_bytes += after->size;
            return;
        }
        after->offset = -1;
        after->size = place->status.st_size;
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
    struct change_entry *mover = place.file < 0 ? NULL : moves_find(&sealing->moves, &place.status);
    entry->origin = mover == entry ? NULL : mover;
    entry->is_moving &= mover != entry;
    bool is_in_place = !entry->is_moving && !entry->origin;
    bool has_old_content = is_in_place && state_has_content(&entry->before) && !entry->before.proof;
    // At most its status was touched, so it was someone else who removed it.
    if (has_old_content && !place_is(&place, entry->before.mode & S_IFMT))
        return false;
    if (entry->before.mode || entry->origin)
        state_read_attributes(&entry->after, &place, NULL);
    if (state_has_content(&entry->after) && !has_old_content && !entry->origin)
        prove_after(sealing, entry, &place);
    entry->kept_inode = entry->after.mode && entry->was.inode == place.status.st_ino;
    entry->had_writer &= !entry->kept_inode;
    if (state_has_content(&entry->before) && !is_in_place)
        return true;
    bool has_other_names =
        entry->was.links > 1 || (place_is(&place, S_IFREG) && place.status.st_nlink > 1);
    return entry->had_writer || !state_same_content(&entry->before, &entry->after) ||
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
    if (is_device && !entry->moved_to && !state_same_content(&entry->before, &entry->after))
        return GAP_UNREADABLE;
    if (entry_needs_copy(entry) && entry->before.offset < 0)
        return entry->gap ? entry->gap : GAP_INTERRUPTED;
    // A file that is still moving was not found again, so someone else has taken it.
    if (entry->is_shared || (entry->is_moving && state_has_content(&entry->before)))
        return GAP_SHARED;
    return GAP_NONE;
}

static void note_likenesses(const struct manifest *manifest) {
    auto_finder finder = FINDER_NONE;
    for (size_t i = 0; i < manifest->count; i++) {
        const struct change_entry *entry = manifest->entries[i];
        auto_place place = PLACE_NONE;
        if (entry->origin && finder_find(&finder, entry, &place))
            entry->origin->likeness = state_likeness(&place);
    }
}

static void keep_differences(struct manifest *manifest, struct journal *journal) {
    struct sealing sealing = { journal, FINDER_NONE };
    manifest_sort(manifest);
    moves_gather(&sealing.moves, manifest);
    for (size_t i = 0; i < manifest->count; i++)
        manifest->entries[i]->is_unchanged = !examine(&sealing, manifest->entries[i]);
    finder_close(&sealing.finder);
    moves_free(&sealing.moves);
    moves_settle(manifest);
    if (journal)
        note_likenesses(manifest);
    choose_twins(manifest);
    for (size_t i = manifest->count; i-- > 0;) {
        struct change_entry *entry = manifest->entries[i];
        entry->is_shared |= entry->gap == GAP_IN_USE;
        // A file that has only been opened so far may yet be written before the next look.
        if (entry->is_unchanged && (journal || entry->before.offset < 0))
            manifest_remove(manifest, i);
        else if (!manifest->gap)
            manifest->gap = entry->gap == GAP_IN_USE ? GAP_IN_USE : gap_of(entry);
    }
}

static void stamp(struct manifest *manifest, int64_t began_us) {
    manifest->time_us = journal_now_us();
    manifest->duration_ms = began_us ? (manifest->time_us - began_us) / 1000 + 1 : 0;
}

static int rename_in_spool(const char *id, const char *from, const char *to) {
    return renameat(spool_folder(), spool_name(id, from).text, spool_folder(),
                    spool_name(id, to).text);
}

// A manifest with no entry withdraws the interim one that a gateway may have stored.
struct sealed seal_journal(struct journal *journal) {
    struct manifest *manifest = &journal->manifest;
    if (manifest->count)
        keep_differences(manifest, journal);
    struct sealed sealed = { .gap = manifest->gap, .refusal = journal->refusal };
    stamp(manifest, journal->began_us);
    sealed.has_news = (manifest->count || journal->has_interim) &&
                      journal_rewrite_log(journal) == 0 &&
                      rename_in_spool(journal->id, SPOOL_JOURNAL, SPOOL_MANIFEST) == 0;
    if (sealed.has_news && manifest->count)
        memcpy(sealed.id, journal->id, sizeof sealed.id);
    else if (manifest->count)
        sealed.gap = GAP_NO_ROOM;
    if (sealed.has_news)
        unlinkat(spool_folder(), spool_name(journal->id, SPOOL_INTERIM).text, 0);
    else if (journal->log >= 0)
        spool_drop(journal->id);
    journal_close(journal);
    return sealed;
}

void seal_interim(struct journal *journal) {
    auto_wire bytes = { 0 };
    auto_manifest copy = { 0 };
    manifest_write(&journal->manifest, &bytes);
    journal->is_ahead_of_interim = false;
    if (!manifest_read(&copy, wire_written(&bytes)) || !copy.count)
        return;
    copy.gap = copy.gap ? copy.gap : GAP_UNFINISHED;
    keep_differences(&copy, NULL);
    stamp(&copy, journal->began_us);
    bytes.length = 0;
    manifest_write(&copy, &bytes);
    auto_fd draft =
        openat(spool_folder(), spool_name(journal->id, SPOOL_DRAFT).text,
               O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (draft >= 0 && descriptor_write(draft, bytes.data, bytes.length) == 0 &&
        rename_in_spool(journal->id, SPOOL_DRAFT, SPOOL_INTERIM) == 0)
        journal->has_interim = true;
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
    journal.has_interim = true; // it may have
    if (!journal.manifest.gap)
        journal.manifest.gap = GAP_INTERRUPTED;
    seal_journal(&journal);
}

void refusal_write(const struct refusal *refusal, struct wire_out *out) {
    if (!refusal->count)
        return;
    size_t field = wire_open(out, TAG_REFUSED);
    wire_put_number(out, TAG_SIZE, refusal->count);
    wire_put_number(out, TAG_GAP, refusal->gap);
    wire_put_text(out, TAG_PATH, refusal->path);
    wire_close(out, field);
}

void sealed_write(const struct sealed *sealed, struct wire_out *out) {
    if (*sealed->id)
        wire_put_text(out, TAG_CHANGE, sealed->id);
    else if (sealed->gap)
        wire_put_number(out, TAG_GAP, sealed->gap);
}

int sealed_explain(const struct sealed *sealed, struct problem *problem) {
    if (!sealed->refusal.count)
        return -1;
    return problem_set(problem, PROBLEM_NOT_UNDOABLE,
                       "%s was not written, since that could not be undone: %s",
                       sealed->refusal.path, gap_explain(sealed->refusal.gap));
}
