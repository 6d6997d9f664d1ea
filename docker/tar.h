// Tar archives, as far as the Engine's archive and build endpoints need them.
#pragma once

#include <stdint.h>

#include "base/buf.h"

enum tar_type { TAR_FILE, TAR_DIRECTORY, TAR_LINK, TAR_OTHER };

struct tar_entry {
    const char *name; // under 100 bytes when written
    enum tar_type type;
    uint32_t mode, uid, gid;
    uint64_t size;
};

// `content` is entry->size bytes. Only files and directories can be written.
void tar_add(struct buf *tar, const struct tar_entry *entry, const void *content);
// What goes before and after content that is too large to hold.
void tar_add_header(struct buf *tar, const struct tar_entry *entry);
void tar_add_padding(struct buf *tar, const struct tar_entry *entry);
void tar_finish(struct buf *tar);

// Reads an archive that arrives in pieces. All zeroes is a fresh reader.
struct tar_reader {
    struct tar_entry entry; // the current one
    uint64_t left, padding; // of its content
    char *name, *next_name;
    uint64_t next_size;
};

// Skips the rest of the current entry and reads the next one's header.
// Returns 1 when reader->entry is that entry, 0 when it needs more input, and -1 on damage.
int tar_next(struct tar_reader *reader, struct buf *input);

// Moves what has arrived of the current entry's content to `out`.
void tar_read(struct tar_reader *reader, struct buf *input, struct buf *out);

void tar_reader_free(struct tar_reader *reader);
