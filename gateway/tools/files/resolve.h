// Follows a path as the app sees it, link by link, and refuses it if it ever enters what is
// withheld. Shared mounts are asked of the runner, and the rest of the Engine's archive API.
#pragma once

#include "docker/archive.h"
#include "gateway/call/call.h"

struct app_path {
    const char *path;          // with no link in it
    const struct mount *mount; // the shared one that holds it, or NULL
    bool exists;
    enum tar_type type;
    int64_t size;                  // unless the runner answered
    const struct wire_view *reply; // the runner's, if it answered
    bool app_is_up;
    const struct mount *movable; // if there is one, a download could reach what is withheld
};

// A refusal is ERR_FORBIDDEN, and still comes with `app_is_up`. `found` is lent for the callback.
typedef void app_path_done(struct call *call, const struct app_path *found,
                           const struct error *err);

// `read` holds further fields for the runner's WIRE_READ, or is NULL to read nothing.
// It uses the call's step and timer, and lives in call->following. After `done` it keeps the
// app's turn at the archive API, for a download, until that slot is cancelled or the call ends.
void app_path_follow(struct call *call, const char *path, const struct wire_out *read,
                     app_path_done *done);

// Where the sandbox has a path that lies on a shared mount. The caller frees it.
char *app_path_in_sandbox(const struct mount *mount, const char *path);
