// What a line that reports a failure is about. Pure.
#pragma once

#include <stdbool.h>

enum clue {
    CLUE_NO_CONNECTION,
    CLUE_NO_SUCH_NAME,
    CLUE_DENIED,
    CLUE_READ_ONLY,
    CLUE_NO_SPACE,
    CLUE_NO_DESCRIPTORS,
    CLUE_NO_PROCESSES,
    CLUE_CERTIFICATE,
    CLUE_UPSTREAM, // a proxy passes on that another server failed
    CLUE_CLIENT,   // the fault is a visitor's, such as a request for a file that is not there
    CLUES,
};

bool clue_is_in(enum clue clue, const char *line);

// Each gives what the line names, or NULL. The caller frees it.
char *clue_path(const char *line);
char *clue_unresolved_name(const char *line);
char *clue_peer(const char *line, int *port); // the host that it tried to reach

// Whether a line has a name as a word of its own.
bool clue_names(const char *line, const char *name);
