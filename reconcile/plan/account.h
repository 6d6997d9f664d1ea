// Users as numbers, which mean the same in the app's image and in the sandbox's.
#pragma once

#include "base/json.h"

struct account {
    uint32_t uid, gid;
};

// Reads "root" or "uid[:gid]"; the gid defaults to the uid.
int account_parse(const char *text, struct account *account, struct error *err);
char *account_format(struct account account); // the caller frees it

// Lends what follows the colon of a `User`, or "".
const char *account_group_of(const char *user);
// Whom an inspected sandbox runs as.
struct account account_of_sandbox(json_object *sandbox);

// Resolves a container's `User` as Docker does, given the text of its passwd and group files.
int account_resolve(const char *user, const char *passwd, const char *group,
                    struct account *account, struct error *err);
