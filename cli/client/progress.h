// A progress bar on stderr, if that is a terminal.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    bool is_shown;
    int64_t done, total; // bytes; `total` may be an estimate, or 0 while it is not known
    double began, drawn;
};

struct progress progress_start(bool quiet);
void progress_add(struct progress *progress, int64_t bytes);
void progress_end(struct progress *progress, bool is_complete);
