#include "cli/state.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *state_folder(const struct gateway_options *options, struct error *err) {
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    char *folder = options->state_dir        ? xstrdup(options->state_dir)
                   : geteuid() == 0          ? xstrdup("/var/lib/sidebox")
                   : text_starts(state, "/") ? xformat("%s/sidebox", state)
                   : text_starts(home, "/")  ? xformat("%s/.local/state/sidebox", home)
                                             : NULL;
    if (!folder)
        error_format(err, ERR_INVALID,
                     "this user has no HOME to keep the state in; name a folder with --state-dir");
    return folder;
}

char *state_keys_file(const struct gateway_options *options, struct error *err) {
    auto_free char *folder = options->keys_file ? NULL : state_folder(options, err);
    return folder ? xformat("%s/keys.json", folder) : xstrdup(options->keys_file);
}

int state_make_folder(const struct gateway_options *options, struct error *err) {
    auto_free char *path = state_folder(options, err);
    for (size_t end = 1; path && end <= strlen(path); end++) {
        auto_free char *folder = xstrndup(path, end);
        if ((path[end] == '/' || !path[end]) && mkdir(folder, 0700) < 0 && errno != EEXIST)
            return error_set(err, ERR_INVALID,
                             "cannot make the state folder %s: %s; name one that this user can "
                             "write with --state-dir",
                             path, strerror(errno));
    }
    return path ? 0 : -1;
}

int state_settle(struct gateway_options *options, struct error *err) {
    if (state_make_folder(options, err) < 0)
        return -1;
    xreplace(&options->state_dir, state_folder(options, err));
    xreplace(&options->keys_file, state_keys_file(options, err));
    if (!options->audit_log)
        options->audit_log = xformat("%s/audit.log", options->state_dir);
    return 0;
}
