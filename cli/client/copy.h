// What the two directions of `sidebox cp` share.
#pragma once

#include "cli/client/attach.h"
#include "cli/progress.h"

struct copy {
    const struct client *client;
    const char *app, *remote; // the two halves of APP:PATH
    const char *local;
    const struct config *config;
    struct progress progress;
};

// Runs the copy's job at the gateway. It adds to the attachment's arguments.
int copy_attach(const struct copy *copy, const struct attachment *attachment, struct error *err);

// The name that a source gets in a folder: "" for a folder's content, as in "data/.".
// The caller frees it.
char *copy_name_of(const char *source);
