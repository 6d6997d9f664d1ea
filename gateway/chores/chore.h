// A *chore* is a container that does one piece of work on the host's files for the gateway, such as
// reading a compose project. No key's command ever runs in one. It has no network, its first
// process is the runner (runner/chores/), and it goes when the gateway closes its stdin, or dies.
#pragma once

#include "base/op.h"
#include "common/wire/frame.h"
#include "reconcile/site.h"

// Those of one gateway.
struct chores {
    const struct site *site; // set by the owner, as is the next
    const char *owner;       // the ID of the state database

    char run[17]; // tells this process's chores from those that an earlier one has left
    bool is_swept;
    struct op *sweep;
    struct list waiting, removals;
};

void chores_close(struct chores *chores);

struct chore_request {
    const char *image;     // any that is on the host
    json_object *mounts;   // as in a HostConfig; see chore_add_bind
    json_object *settings; // optional: more fields of the HostConfig
    const char *pauses; // optional: the IDs of the apps that are paused for it (controller/thaw.h)
    void (*progress)(void *owner, int64_t bytes); // optional: during a request, with its owner
};

// The host's path appears below PATH_SCOUTED. Adding a path twice does nothing.
void chore_add_bind(json_object *mounts, const char *path, bool read_only);
// Lends a mount that it has added. `type` is "bind" or "volume".
json_object *chore_add_mount(json_object *mounts, const char *type, const char *source,
                             const char *target, bool read_only);

// Cancelling removes the container. It begins at the first request, which gets any error.
void chore_open(struct chores *chores, struct op **slot, const struct chore_request *request);

// The reply is lent, and empty after an error. An error of the runner's leaves the chore in use,
// and after any other every request fails. Paths in errors are the host's.
typedef void chore_done(void *owner, struct wire_view reply, const struct error *err);

// These take the operation in the slot, and go one at a time.
void chore_ask(struct op *op, enum wire_type type, const struct wire_out *fields, double seconds,
               chore_done *done, void *owner);
const char *chore_name(struct op *op); // of its container
// Ends the operation, and calls back once the container has gone.
void chore_finish(struct op *op, op_done *done, void *owner);
