// The one write path. A file that exists keeps its owner, mode, extended attributes and other
// names. What is new takes its folder's owner. A failure leaves the old content. The caller holds
// the lock.
#pragma once

#include "common/files/place.h"

struct replacement {
    struct wire_view content;
    const struct place
        *draft;       // instead of `content`: a file that has been written out; it may be moved
    mode_t mode;      // of a new file
    bool forces_mode; // also of one that exists
    bool is_atomic;   // never write in place, even to keep the file's other names
    bool is_in_place; // never rename over a file that exists
    bool is_edit;     // fail if the file is no longer as the place's status has it
};

int replace_file(const struct place *place, const struct replacement *replacement,
                 struct problem *problem);

// Whether we may replace a file that exists. If not, errno says why.
bool replace_is_possible(const struct place *place);

// Puts a link to `target` there, or with NULL a named pipe.
int replace_special(const struct place *place, const char *target, mode_t mode,
                    struct problem *problem);

// A random name for something that is stored aside.
struct hidden_name {
    char text[32];
} replace_hidden_name(void);
