// Access keys, and the file that holds their hashes:
//
//     {"version":2,"keys":[{"name","scope","apps":[],"approval","sha256","created","expires"}]}
//
// "kept_jobs" may list the sha256 of keys that were revoked with their jobs left running.
// An empty list of apps is no app. In version 1, which is still read, it was every app.
#pragma once

#include "base/crypto.h"
#include "base/json.h"
#include "base/text.h"

#define KEY_PREFIX "sbx_"
enum { KEYS_MAX = 1000, KEYS_MAX_FILE = 4 << 20 };

enum scope { SCOPE_READ, SCOPE_WRITE, SCOPE_OPERATE, SCOPE_DEPLOY, SCOPE_ADMIN };
extern const char *const scope_names[];

// Shared, so that a call can keep the key that it began with.
struct key {
    unsigned references;
    char *name;
    enum scope scope;
    struct strings apps; // patterns of container names; none means every app, unless `has_no_app`
    bool has_no_app, needs_approval;
    struct digest digest;
    int64_t created, expires; // 0 for unknown, and for never
};

struct keys {
    struct key **items;
    size_t count;
    struct strings kept_jobs;
};

// Adds a key with this name and nothing else set, and lends it.
struct key *keys_add(struct keys *keys, const char *name);
void keys_free(struct keys *keys);
#define auto_keys __attribute__((cleanup(keys_free))) struct keys

struct key *key_keep(struct key *key);
void key_drop(struct key *key);
// A clone is reached as its original is, but only by the key that made it and by admins.
bool key_reaches(const struct key *key, const char *container_name);
bool key_reaches_all(const struct key *key);
// Gives its patterns as an array, in which every app is "*".
json_object *key_patterns(const struct key *key);
json_object *key_describe(const struct key *key); // gives a reference, with no digest
bool key_has_expired(const struct key *key, int64_t now);
int key_check_name(const char *name, struct error *err);

// Reads a keys file's text. With `document`, also gives a reference to its JSON, in the present
// version, so that a writer can keep fields that it does not know. The caller frees `keys` either
// way.
int keys_parse(const struct buf *text, struct keys *keys, json_object **document,
               struct error *err);

json_object *keys_new_document(void);

void keys_write(json_object *document, const struct key *like); // adds it
// Makes a secret, and gives the key its digest. The caller frees it.
char *key_new_secret(struct key *key);
