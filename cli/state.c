#include "cli/state.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *usual_folder(void) {
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    return geteuid() == 0            ? xstrdup("/var/lib/sidebox")
           : text_starts(state, "/") ? xformat("%s/sidebox", state)
           : text_starts(home, "/")  ? xformat("%s/.local/state/sidebox", home)
                                     : NULL;
}

static int make_folders(const char *path, struct error *err) {
    for (size_t end = 1; end <= strlen(path); end++) {
        auto_free char *folder = xstrndup(path, end);
        if ((path[end] == '/' || !path[end]) && mkdir(folder, 0700) < 0 && errno != EEXIST)
            return error_set(
                err, ERR_INVALID,
                "cannot make the state folder %s: %s; name one that this user can write "
                "with --state-dir",
                path, strerror(errno));
    }
    return 0;
}

int state_settle(struct gateway_options *options, struct error *err) {
    if (!options->state_dir && !(options->state_dir = usual_folder()))
        return error_set(
            err, ERR_INVALID,
            "this user has no HOME to keep the state in; name a folder with --state-dir");
    if (!options->keys_file)
        options->keys_file = xformat("%s/keys.json", options->state_dir);
    if (!options->audit_log)
        options->audit_log = xformat("%s/audit.log", options->state_dir);
    return make_folders(options->state_dir, err);
}
