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
    bool has_dropped_root; // the container starts as root, and its server runs as this user
};

// Whether an inspected app's user and groups cannot be known without its passwd and group files.
bool account_needs_files(json_object *app);
// Resolves its `User` and `GroupAdd` as Docker does, given the text of those files.
int account_resolve(json_object *app, const char *passwd, const char *group, struct app_user *user,
                    struct error *err);

bool account_starts_as_root(json_object *app);
// Both find the user that such an app's server becomes, and return false if it stays root. The
// first judges by the rows of docker_top, whose IDs begin at `root_id`. The second is for when
// there are none, and reads the variables PUID and PGID.
bool account_find_running(json_object *app, json_object *rows, int64_t root_id,
                          struct account *account);
bool account_find_promised(json_object *app, struct account *account);

// Lends an inspected container's HOME, or NULL if it sets none.
const char *account_find_home(json_object *container);
