// The last lines of a container's log, which the Engine deletes with it. They are fetched now and
// then rather than followed, which would double the work of an app that logs much. A container
// that removes itself leaves no time for a last fetch, and so is followed while it logs little.
#pragma once

#include "docker/client.h"
#include "docker/frames.h"
#include "gateway/filter/log_tail.h"

struct last_logs {
    // Set by the owner, who keeps the ID.
    struct docker *docker;
    const char *container;
    void (*caught)(struct last_logs *logs); // after a fetch that was urgent

    struct log_tail tail; // masked, with timestamps
    struct docker_frames frames;
    bool is_ready, is_terminal, follows, is_urgent, wants_more;
    size_t followed; // bytes since the last routine fetch
    int64_t lines_taken;
    struct op *turn, *fetch;
};

// Nothing is fetched until it has seen the inspected container, whose secrets it hides.
void last_logs_learn(struct last_logs *logs, json_object *container);
// The first waits its turn. The second is for a container that may be about to go.
void last_logs_fetch(struct last_logs *logs);
void last_logs_fetch_now(struct last_logs *logs);
// Lends the lines, or NULL if there are no more than the last time.
const char *last_logs_take(struct last_logs *logs);
void last_logs_free(struct last_logs *logs);
