// One app of a diagnosis. It goes through three rounds, each an inner call (gateway/call/inner.h)
// whose input it is. A round ends for every app before the next begins, so that the logs are read
// when all requests have been answered, and are known as they were before any was sent.
#pragma once

#include "gateway/call/inner.h"
#include "gateway/tools/diagnose/checks/observations.h"

struct subject {
    struct observations seen; // in the diagnosis's list once it has been examined
    struct app_entry *entry;
    bool is_deep;    // it may be given a debugger, and be sent requests
    bool is_passive; // it is sent only its owner's check
    char *check;     // its label sandbox.check, or NULL
    bool refuses_requests;
    struct buf gaps; // what could not be observed
    bool is_unsure;  // one of those could hide that it is broken
};

extern const struct tool tool_examine; // its state, resources, ports and dependencies
extern const struct tool tool_ask;     // sends it the requests
extern const struct tool tool_hear;    // its history and logs, and what their errors point to

// An inner call's input, which the diagnosis owns and the call adds to.
static inline struct subject *subject_of(const struct call *call) {
    return *(struct subject *const *)call->input;
}

static inline void subject_note_gap(struct subject *subject, const char *what,
                                    const struct error *err) {
    if (err)
        buf_format(&subject->gaps, ". Not seen: %s (%.200s)", what, err->text);
}
