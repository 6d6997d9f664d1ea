#include "reconcile/payload.h"

#include "base/units.h"
#include "common/wire/paths.h"
#include "docker/tar.h"
#include "reconcile/plan/embedded.h"

#include <string.h>

// A name in an archive has no leading slash.
#define NAME(path) (&path[1]) // NOLINT(bugprone-macro-parentheses)

static void add_runner(struct buf *tar) {
    tar_add(tar, &(struct tar_entry){ NAME(PATH_HOME "/"), TAR_DIRECTORY, 0755, 0, 0, 0 }, NULL);
    tar_add(tar,
            &(struct tar_entry){ NAME(PATH_RUNNER), TAR_FILE, 0755, 0, 0, embedded_runner_size },
            embedded_runner);
}

void payload_write_runner(struct buf *tar) {
    add_runner(tar);
    tar_finish(tar);
}

void payload_write(struct buf *tar, struct account owner, const struct payload *payload) {
    struct units_text app_pid = units_format_count(payload->app_pid);
    add_runner(tar);
    tar_add(tar,
            &(struct tar_entry){ NAME(PATH_EXPECTS_ADDRESS), TAR_FILE, 0644, 0, 0,
                                 payload->expects_address },
            "1");
    tar_add(tar,
            &(struct tar_entry){ NAME(PATH_APP_PID), TAR_FILE, 0644, 0, 0,
                                 (int64_t)strlen(app_pid.text) },
            app_pid.text);
    tar_add(tar,
            &(struct tar_entry){ NAME(PATH_RUN "/"), TAR_DIRECTORY, 0700, owner.uid, owner.gid, 0 },
            NULL);
    // Open to all, because a command may run as another user.
    tar_add(tar,
            &(struct tar_entry){ NAME(PATH_WORKING_DIRECTORY "/"), TAR_DIRECTORY, 0777, owner.uid,
                                 owner.gid, 0 },
            NULL);
    tar_finish(tar);
}
