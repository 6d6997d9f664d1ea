// The keys that a gateway accepts: those from its environment, and those in its keys file, which
// is read again whenever it has changed. A damaged file leaves the last good keys in force.
#pragma once

#include <sys/stat.h>

#include "gateway/api/keyfile.h"

struct keyring {
    const char *path;
    struct keys fixed, from_file;
    struct stat file_read; // the file as it was when last read
    bool is_unread;
    json_object *ended;     // the names of the last keys to be revoked, by their digests
    struct strings secrets; // of the fixed keys, so that they can be kept out of the audit log

    // Optional, and set after keyring_open: a key has gone from the file.
    void (*revoked)(struct keyring *keyring, const struct key *key);
};

// The file need not exist yet. Close it even after a failure.
int keyring_open(struct keyring *keyring, const char *path, struct error *err);
void keyring_close(struct keyring *keyring);

// Lends the key with this secret, or fails with ERR_UNAUTHORIZED.
struct key *keyring_check(struct keyring *keyring, const char *secret, struct error *err);

// Lends the name of the key with this secret, if that has expired or was lately revoked; or NULL.
const char *keyring_name_ended(struct keyring *keyring, const char *secret);
// Lends what a key that was checked earlier has become, or NULL if it is revoked or has expired.
struct key *keyring_current(struct keyring *keyring, const struct key *key);
// The same, by the hex of its digest.
struct key *keyring_find(struct keyring *keyring, const char *digest);
// Whether that key was revoked with its jobs left running.
bool keyring_spares_jobs(const struct keyring *keyring, const char *digest);
bool keyring_is_empty(struct keyring *keyring);
