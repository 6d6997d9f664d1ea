#include "reconcile/payload.h"

#include "docker/tar.h"
#include "reconcile/embedded.h"

// The runner knows these paths from wire/paths.h.
void payload_write(struct buf *tar, struct account owner, bool expects_address) {
    tar_add(tar, &(struct tar_entry){ ".sidebox/", TAR_DIRECTORY, 0755, 0, 0, 0 }, NULL);
    tar_add(tar,
            &(struct tar_entry){ ".sidebox/runner", TAR_FILE, 0755, 0, 0, embedded_runner_size },
            embedded_runner);
    tar_add(
        tar,
        &(struct tar_entry){ ".sidebox/expects-address", TAR_FILE, 0644, 0, 0, expects_address },
        "1");
    tar_add(tar,
            &(struct tar_entry){ ".sidebox/run/", TAR_DIRECTORY, 0700, owner.uid, owner.gid, 0 },
            NULL);
    // Open to all, because a command may run as another user.
    tar_add(tar, &(struct tar_entry){ "sandbox/", TAR_DIRECTORY, 0777, owner.uid, owner.gid, 0 },
            NULL);
    tar_finish(tar);
}
