// The two directions of `sidebox cp`. Files cross as plain bytes, and folders through tar.
#pragma once

#include <sys/types.h>

#include "cli/attach.h"
#include "cli/progress.h"

struct copy {
    const struct config *config;
    const struct client *client;
    const char *app;
    const char *remote; // as the sandbox names it
    const char *local;
    struct progress progress;
};

// A file is replaced only once all of it has arrived.
int copy_in(struct copy *copy, struct error *err);
int copy_out(struct copy *copy, struct error *err);

// Copies a file of the app's image, which no sandbox has. Returns 1 if the app has no such path.
int copy_out_of_image(struct copy *copy, struct error *err);

// For both directions, in cp.c.

// Runs a script in the sandbox, with `words` as its parameters. Its stderr is the user's.
int copy_run_script(struct copy *copy, const char *script, const char *const *words,
                    struct attachment attachment, struct error *err);

// The name that a source gets in a folder: "" for a folder's content, as in "data/.".
// The caller frees it.
char *copy_name_of(const char *source);

struct local_tar {
    pid_t pid;
    int pipe; // our end
};

// Starts tar on this machine, with a pipe as its stdin or stdout.
int copy_start_tar(struct local_tar *tar, const char *const *arguments, int piped,
                   struct error *err);

// Closes the pipe and waits. Returns whether tar succeeded, or was never started.
bool copy_end_tar(struct local_tar *tar);
