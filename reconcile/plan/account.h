// Users as numbers, which mean the same in the app's image and in the sandbox's.
#pragma once

#include "docker/client.h"

struct account {
    uint32_t uid, gid;
};

// Reads "root" or "uid[:gid]"; the gid defaults to the uid.
int account_parse(const char *text, struct account *account, struct error *err);
char *account_format(struct account account); // the caller frees it

// Whom an inspected sandbox runs as.
struct account account_of_sandbox(json_object *sandbox);

// Resolves a container's `User` as Docker does, given the text of its passwd and group files.
int account_resolve(const char *user, const char *passwd, const char *group,
                    struct account *account, struct error *err);

typedef void account_done(void *owner, struct account account, const struct error *err);

// Finds the app's own user, reading those files from its container if that is needed.
void account_of_app(struct docker *docker, struct op **slot, const char *app_id, const char *user,
                    account_done *done, void *owner);
