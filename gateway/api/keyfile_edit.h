// Changes a keys file under a lock, for `sidebox key` and for a gateway.
#pragma once

#include "gateway/api/keyfile.h"

struct keyfile_edit {
    const char *path;
    int lock;
    struct keys keys; // in the order of the document's
    json_object *document;
};

// A file that does not exist holds no keys. Unless it `may_wait`, this fails while another edit is
// under way. Close it either way.
int keyfile_edit_open(struct keyfile_edit *edit, const char *path, bool may_wait,
                      struct error *err);
void keyfile_edit_close(struct keyfile_edit *edit);
#define auto_keyfile_edit __attribute__((cleanup(keyfile_edit_close))) struct keyfile_edit

// Both save the file. A key takes the place of one of its name that has expired. If the file has
// that very key, as when gateways share it, nothing is left to do.
int keyfile_edit_add(struct keyfile_edit *edit, const struct key *key, struct error *err);
int keyfile_edit_revoke(struct keyfile_edit *edit, const char *name, bool keeps_jobs,
                        struct error *err);
