// Picks the entries of a log that match, and those around them. An entry is a line, or several that
// trace.h takes for one. What is searched is masked first, or a search could guess a secret. Pure.
#pragma once

#include "base/list.h"
#include "gateway/filter/mask.h"
#include "gateway/filter/regex.h"
#include "gateway/filter/trace.h"

// It stands between entries that do not follow each other, as with grep.
#define LOG_SEARCH_GAP "--"

struct log_search {
    // Set by the owner. An entry must match both of the first two, of which one may be NULL.
    const char *contains; // lent
    struct regex *pattern;
    size_t context; // entries before and after
    const struct masker *masker;
    void (*found)(struct log_search *search, const char *stamp, const char *masked);

    struct trace trace;
    struct list entries; // the last is being read, and the others may be wanted as context
    size_t size;         // of those
    size_t owed;         // entries that are still to be given after a match
    bool has_found, has_skipped;
};

// `stamp` is the line's time, with a space after it.
void log_search_take(struct log_search *search, const char *stamp, const char *line);
void log_search_finish(struct log_search *search);
void log_search_free(struct log_search *search);
