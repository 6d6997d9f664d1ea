// Makes a copy of a file or folder equal to it: contents, owners, modes, times, links, holes and
// extended attributes. It follows no link.
//
// A *live* pass copies a source that is being written, and remembers what it found at rest. The
// next pass over that source, with its writers paused, copies only the rest.
#pragma once

#include "runner/chores/table.h"
#include "runner/chores/tree.h"

struct mirror {
    struct walk walk;
    bool is_live;
    int64_t most;          // bytes that it may write
    int64_t deadline_ms;   // or 0
    struct table *at_rest; // optional: from the pass before, and for the next
};

// The copy is `name` in `folder`.
int mirror_copy(struct mirror *mirror, const struct place *source, int folder, const char *name);

// These two work on open files. The second is for a file or a folder.
int mirror_content(struct mirror *mirror, int from, int to, const struct stat *status);
int mirror_status(int from, int to, const struct stat *status);

// For WIRE_MIRROR. The request has the source as PATH and ROOT, its number as OFFSET, the path of
// the copy as NAME, MAX, TIMEOUT_MS, and RUNNING for a live pass. The reply has the SIZE of the
// copy.
int mirror_serve(struct wire_view request, struct wire_out *reply, struct problem *problem);
