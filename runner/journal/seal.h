// Ends a journal: compares each path with what is there now, and leaves a manifest of those that
// differ.
#pragma once

#include "runner/journal/journal.h"

// What a call's result says of its recording.
struct sealed {
    char id[CHANGE_ID_LENGTH + 1]; // "" if the spool has no such change
    enum wire_gap gap;             // then: why something may have changed all the same
    bool has_news;                 // the spool has something for a gateway, if only a withdrawal
    struct refusal refusal;
};

// Closes the journal. The process has the root in which it was recorded.
struct sealed seal_journal(struct journal *journal);

// Leaves the journal open, and puts what it has so far in the spool as an interim manifest.
void seal_interim(struct journal *journal);

// Seals a journal in the spool as incomplete, if its writer has died.
void seal_abandoned(const char *id);

// These write CHANGE or GAP, and REFUSED, as far as they apply.
void refusal_write(const struct refusal *refusal, struct wire_out *out);
void sealed_write(const struct sealed *sealed, struct wire_out *out);
// For a request that has failed: says so if that was for want of a record. Returns -1.
int sealed_explain(const struct sealed *sealed, struct problem *problem);
