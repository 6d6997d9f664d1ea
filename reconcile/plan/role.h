// The kinds of container that sidebox makes for an app. Code asks the table, never for one role.
#pragma once

#include <stdbool.h>

// The numbers are part of every job's ID, so a new role goes at the end.
enum role { ROLE_SANDBOX, ROLE_RESCUE, ROLE_DEBUGGER, ROLE_VISITOR, ROLE_SCOUT, ROLE_COUNT };

enum { ROLE_LONGEST_SUFFIX = 15 };

struct role_traits {
    char suffix[ROLE_LONGEST_SUFFIX + 1]; // of the container's name
    const char *noun;                     // in messages
    const char *start_reason;             // for the log
    // It shares the app's network. So it runs only while the app does, and restarts with it.
    bool joins_app;
    // It is among the app's processes, and reaches the app's files through them. It mounts nothing,
    // and its plan of mounts only says what a key without `operate` may read.
    bool joins_processes;
    // It is made only for a call, and removes itself when it has been idle.
    bool is_on_demand;
    // It gets volumes that the Engine mounts only while the app runs, such as NFS or a tmpfs.
    bool gets_mounted_volumes;
    // It runs no job, has no privilege, and leaves once it has served one request (runner/watch.h).
    bool only_visits;
    // It runs no job, and has only the app's writable binds, to see where links in them lead.
    bool only_scouts;
};

extern const struct role_traits roles[ROLE_COUNT];
