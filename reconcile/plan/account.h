// Users as numbers, which mean the same in the app's image and in the sandbox's.
#pragma once

#include "base/json.h"

struct account {
    uint32_t uid, gid;
};

// Reads "root" or "uid[:gid]"; the gid defaults to the uid.
int account_parse(const char *text, struct account *account, struct error *err);
char *account_format(struct account account); // the caller frees it

// Whom an inspected sandbox runs as.
struct account account_of_sandbox(json_object *sandbox);

// The user of an app's processes.
struct app_user {
    struct account account;
    uint32_t groups[64]; // besides the account's
    size_t group_count;
    char home[256];
};

// Whether an inspected app's user and groups cannot be known without its passwd and group files.
bool account_needs_files(json_object *app);
// Resolves its `User` and `GroupAdd` as Docker does, given the text of those files.
int account_resolve(json_object *app, const char *passwd, const char *group, struct app_user *user,
                    struct error *err);
// Lends an inspected container's HOME, or NULL if it sets none.
const char *account_find_home(json_object *container);
