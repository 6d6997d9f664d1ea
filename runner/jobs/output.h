// What one stream of a job has written: its first 128 KiB and its latest 896 KiB, by offset.
// Once the streams of a key have used up its share, a new one keeps a sixteenth of that.
#pragma once

#include "common/budget.h"
#include "common/wire/frame.h"

enum { OUTPUT_HEAD = 128 * 1024, OUTPUT_RING = 896 * 1024 };

// A writer can turn its pipe into one of packets, as `dd oflag=direct` does. A read of less than a
// packet then drops the rest of it.
enum { OUTPUT_LEAST_READ = 4096 };

// All zeroes is empty.
struct output {
    char *bytes;
    uint64_t total;
    uint64_t skipped_to; // the ring has nothing from before this
    const char *owner;   // the key; it outlives the output, and may be NULL
    struct claim reserved;
    bool is_compact;
};

void output_set_share(size_t bytes);

// How many of the latest bytes it is sure to keep.
size_t output_ring(const struct output *output);

// Reads at most `most` bytes from `fd`. Returns as read() does.
long output_read(struct output *output, int fd, size_t most);

// Whether it has outgrown its head and its ring.
bool output_is_bulk(const struct output *output);
// Counts bytes of a bulk output that went to their reader without being kept.
void output_skip(struct output *output, size_t length);
size_t output_memory(const struct output *output);

// Nothing more will be read, so it needs no more of the budget than it has used.
void output_note_end(struct output *output);

// Writes SIZE, OFFSET, DATA and, if asked for and needed, TAIL, with `most` bytes in all.
// OFFSET is later than `offset` when the bytes there are no longer kept.
// Returns the offset at which DATA ends.
uint64_t output_report(const struct output *output, uint64_t offset, size_t most, bool with_tail,
                       struct wire_out *out);

void output_free(struct output *output);
