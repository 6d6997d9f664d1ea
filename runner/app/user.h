// The identity that `docker exec` gives a command: user, groups and capabilities.
// Both work in a process that has entered the app, and read the app's own passwd and group files.
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "common/wire/problem.h"

enum { USER_MAX_GROUPS = 256 };

struct user {
    uid_t uid;
    gid_t gid, groups[USER_MAX_GROUPS];
    int group_count;
    char home[PATH_MAX];
};

// Resolves a request's USER and GROUPs.
int user_find(struct user *user, struct wire_view request, struct problem *problem);
// Takes on the user, and the request's CAPABILITIES. Returns -1 and sets errno on failure.
int user_become(const struct user *user, struct wire_view request);
