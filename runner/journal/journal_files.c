#include "runner/journal/journal_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/time.h>
#include <unistd.h>

#include "runner/journal/state.h"

// What sealing can add to the head and to an entry, besides the path that it was moved to.
enum { HEAD_GROWTH = 64, ENTRY_GROWTH = 256, RESERVED_AT_ONCE = 4096 };

int64_t journal_now_us(void) {
    struct timeval now;
    gettimeofday(&now, NULL);
    return now.tv_sec * INT64_C(1000000) + now.tv_usec;
}

// The manifest is written after the writes that it describes, when a refusal would come too late.
static int reserve(struct journal *journal, size_t more) {
    int64_t needed = journal->manifest_size + (int64_t)more;
    if (needed > journal->reserved) {
        int64_t wanted = needed + MAX(needed / 8, RESERVED_AT_ONCE);
        if (fallocate(journal->log, FALLOC_FL_KEEP_SIZE, 0, wanted) < 0 && errno != EOPNOTSUPP)
            return -1;
        journal->reserved = wanted;
    }
    journal->manifest_size = needed;
    return 0;
}

// Half a field would hide all that follows it, so the next one is written over it.
static int append(struct journal *journal, const struct wire_out *bytes) {
    if (descriptor_write(journal->log, bytes->data, bytes->length) < 0) {
        lseek(journal->log, journal->log_size, SEEK_SET);
        return -1;
    }
    journal->log_size += (int64_t)bytes->length;
    return 0;
}

// The lock is taken while the journal has no name yet, so that nobody takes it for abandoned.
int journal_create_files(struct journal *journal) {
    enum { FLAGS = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC };
    struct spool_name draft = spool_name(journal->id, SPOOL_DRAFT),
                      data = spool_name(journal->id, SPOOL_DATA);
    auto_wire head = { 0 };
    if (journal->room < 0 || (journal->room = spool_room()) < 0)
        return -1;
    journal->began_us = journal_now_us();
    journal->manifest.label = wire_text(journal->record, TAG_TEXT);
    journal->manifest.owner = wire_text(journal->record, TAG_OWNER);
    manifest_write_head(&journal->manifest, &head);
    if ((journal->log = openat(spool_folder(), draft.text, FLAGS, 0600)) >= 0 &&
        flock(journal->log, LOCK_EX) == 0 && reserve(journal, head.length + HEAD_GROWTH) == 0 &&
        append(journal, &head) == 0 &&
        renameat(spool_folder(), draft.text, spool_folder(),
                 spool_name(journal->id, SPOOL_JOURNAL).text) == 0 &&
        (journal->data = openat(spool_folder(), data.text, FLAGS, 0600)) >= 0)
        return 0;
    spool_drop(journal->id);
    descriptor_close(&journal->log);
    journal->room = -1;
    return -1;
}

static size_t sealed_size(const struct change_entry *entry, size_t logged) {
    return logged + ENTRY_GROWTH + strlen(entry->path);
}

int journal_log_entry(struct journal *journal, const struct change_entry *entry, bool is_new) {
    auto_wire bytes = { 0 };
    manifest_write_entry(entry, &bytes);
    journal->is_ahead_of_interim = true;
    return is_new && reserve(journal, sealed_size(entry, bytes.length)) < 0
               ? -1
               : append(journal, &bytes);
}

int journal_log_gap(struct journal *journal) {
    auto_wire bytes = { 0 };
    wire_put_number(&bytes, TAG_GAP, journal->manifest.gap);
    return journal->log < 0 ? 0 : append(journal, &bytes);
}

// In place, since on a full disk its own blocks may be all the room that there is.
int journal_rewrite_log(struct journal *journal) {
    auto_wire bytes = { 0 };
    manifest_write_head(&journal->manifest, &bytes);
    size_t needed = bytes.length + HEAD_GROWTH;
    for (size_t i = 0; i < journal->manifest.count; i++) {
        size_t start = bytes.length;
        manifest_write_entry(journal->manifest.entries[i], &bytes);
        needed += sealed_size(journal->manifest.entries[i], bytes.length - start);
    }
    journal->log_size = 0;
    if (lseek(journal->log, 0, SEEK_SET) < 0 || append(journal, &bytes) < 0 ||
        ftruncate(journal->log, (off_t)bytes.length) < 0)
        return -1;
    // That has given the reserved room back. The next new entry takes it again.
    journal->manifest_size = (int64_t)needed;
    journal->reserved = 0;
    return 0;
}

static enum wire_gap check_room(const struct journal *journal, int64_t size) {
    int64_t total = journal->data_size + size;
    if (size > CHANGE_MAX_FILE)
        return GAP_LARGE_FILE;
    if (total > CHANGE_MAX_BYTES)
        return GAP_LARGE_CHANGE;
    if (wire_has(journal->record, TAG_MAX) && total > wire_number(journal->record, TAG_MAX))
        return GAP_OVER_KEEP_SIZE;
    return total > journal->room ? GAP_NO_ROOM : GAP_NONE;
}

enum wire_gap journal_copy(struct journal *journal, struct change_entry *entry,
                           const struct place *place) {
    struct file_state copied = entry->before;
    copied.size = place->status.st_size;
    copied.offset = journal->data_size;
    enum wire_gap gap = check_room(journal, copied.size);
    if (gap)
        return gap;
    if (state_prove(&copied, place, PROOF_DIGEST, journal->data) < 0) {
        gap = errno == ENOSPC || errno == EDQUOT ? GAP_NO_ROOM : GAP_UNREADABLE;
        (void)!ftruncate(journal->data, journal->data_size);
        return gap;
    }
    journal->data_size += copied.size;
    entry->before = copied;
    return GAP_NONE;
}
