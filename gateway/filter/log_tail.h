// Keeps the newest lines of a log that match and fit, with their secrets masked. Pure.
#pragma once

#include <stdint.h>

#include "gateway/filter/log_search.h"

// The Engine stores a long line in pieces of 16 KiB, and counts each as a line. This many more
// than are wanted also reach back to the start of a private key.
enum { LOG_TAIL_LONGEST_LINE = 1 << 20, LOG_TAIL_SPARE_LINES = 64 };

struct log_tail {
    // Set by the owner.
    struct masker masker;
    struct log_search search; // only its first three fields; with no text or pattern, all matches
    bool is_raw;
    bool has_timestamps, hides_timestamps; // in what it is given, and in what it keeps
    int64_t most_lines;
    size_t most_bytes;

    struct buf pending; // for the owner to add to
    struct buf kept;
    int64_t kept_lines;
    bool truncated;
    int64_t lines_read;
    char newest[40]; // the timestamp of the last of those

    bool skips_rest_of_line;
    int64_t long_lines;                 // of those kept
    int64_t seen_lines, last_shortened; // the count of matches, and the number of one of them
    int key_lines_left;
};

// Takes the whole lines that are pending.
void log_tail_take(struct log_tail *tail);
// Takes the rest.
void log_tail_finish(struct log_tail *tail);
void log_tail_free(struct log_tail *tail);
