// Writes whole lines to a file, pipe, socket or terminal, and never waits for its reader.
// What a slow reader has not taken is kept, up to a limit, and sent from the loop.
#pragma once

#include <ev.h>
#include <stdbool.h>

#include "base/buf.h"

struct outlet {
    ev_io writer;
    bool is_file;
    struct buf backlog;
};

enum outlet_result {
    OUTLET_WRITTEN,
    OUTLET_QUEUED,  // all or some of it is in the backlog
    OUTLET_DROPPED, // none of it was written; errno says why
};

// The descriptor stays the caller's, and may be a blocking one.
void outlet_open(struct outlet *outlet, int fd);
enum outlet_result outlet_write(struct outlet *outlet, const char *line);
// Gives the reader at most a second to take the backlog.
void outlet_close(struct outlet *outlet);
