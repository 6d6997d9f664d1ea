// The two directions of `sidebox cp`. Files cross as plain bytes, and folders through tar.
#pragma once

#include <sys/types.h>

#include "base/text.h"
#include "cli/client/attach.h"
#include "cli/progress.h"

struct copy {
    const struct config *config;
    const struct client *client;
    const char *app;
    const char *local;
    const char *typed;         // the path in APP:PATH
    char *remote;              // as the sandbox names it
    bool is_mounted;           // it lies on one of the app's mounts
    bool is_exact;             // it already ends with the source's name
    struct strings exclusions; // for our tar: the mounts below it that the sandbox lacks
    char token[13];            // random, for the names of what is stored aside
    struct progress progress;
};

// Sets the four fields for an absolute path, and warns of what the copy will miss. `name` is that
// of the source if it goes in, and NULL if it comes out.
int copy_find_remote(struct copy *copy, const char *path, const char *name, struct error *err);

// A file is replaced only once all of it has arrived.
int copy_in(struct copy *copy, struct error *err);
int copy_out(struct copy *copy, struct error *err);

// Copies a file with the read tool, which also reaches the app's image and needs no sandbox.
// Fails with ERR_NOT_FOUND if the app has no such path, and with ERR_CONFLICT if it is a folder.
int copy_out_by_reading(struct copy *copy, struct error *err);

extern const char copy_packer[], copy_receiver[]; // pack.sh and receive.sh

// For both directions, in cp.c.

// Runs a script in the sandbox, with `words` as its parameters. Its stderr is the user's.
int copy_run_script(struct copy *copy, const char *script, const char *const *words,
                    struct attachment attachment, struct error *err);

// The name that a source gets in a folder: "" for a folder's content, as in "data/.".
// The caller frees it.
char *copy_name_of(const char *source);

struct helper {
    pid_t pid;
    int pipe; // our end
};

// Starts a program on this machine, with a pipe as its stdin or stdout.
int copy_start_helper(struct helper *helper, const char *const *arguments, int piped,
                      struct error *err);

// Closes the pipe and waits. Returns whether it succeeded, or was never started.
bool copy_end_helper(struct helper *helper);
