// `sidebox cp`: works out which side is which, and where the sandbox has the path.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "cli/commands.h"
#include "cli/copy.h"
#include "cli/interrupt.h"
#include "reconcile/payload.h"

int copy_run_script(struct copy *copy, const char *script, const char *const *words,
                    struct attachment attachment, struct error *err) {
    auto_buf command = { 0 };
    buf_add_text(&command, "set -e --");
    for (; *words; words++) {
        buf_add_char(&command, ' ');
        text_add_shell_word(&command, *words);
    }
    buf_format(&command, "\n%s", script);
    auto_json *arguments = attachment.arguments =
        attach_arguments(copy->config, copy->app, command.data);
    json_set_int(arguments, "timeout_seconds", 0);
    if (attach_run(copy->client, &attachment, err) == 0)
        return 0;
    return err->kind || interrupt_signal() ? -1
                                           : error_set(err, ERR_UNAVAILABLE, "the copy failed");
}

char *copy_name_of(const char *source) {
    size_t end = strlen(source);
    while (end && source[end - 1] == '/')
        end--;
    auto_free char *bare = xstrndup(source, end);
    const char *slash = strrchr(bare, '/'), *name = slash ? slash + 1 : bare;
    return xstrdup(text_is_one_of(name, WORDS(".", "..")) ? "" : name);
}

int copy_start_tar(struct local_tar *tar, const char *const *arguments, int piped,
                   struct error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, ERR_UNAVAILABLE, "cannot make a pipe: %s", strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[piped], piped);
    signal(SIGCHLD, SIG_DFL); // or libev would reap it, and its status with it
    int failure = posix_spawnp(&tar->pid, "tar", &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[piped]);
    tar->pipe = ends[!piped];
    if (!failure)
        return 0;
    close(tar->pipe);
    tar->pid = 0;
    return error_set(err, ERR_UNAVAILABLE, "cannot run tar, which a folder's copy needs: %s",
                     strerror(failure));
}

bool copy_end_tar(struct local_tar *tar) {
    int status = 0;
    if (!tar->pid)
        return true;
    close(tar->pipe);
    return waitpid(tar->pid, &status, 0) == tar->pid && status == 0;
}

// As for `docker cp`, a local path with a colon in it begins with / or a dot.
static const char *colon_of(const char *word) {
    return *word == '/' || *word == '.' ? NULL : strchr(word, ':');
}

// Gives the sandbox's path if `path` lies on one of the app's mounts, and leaves *found NULL if
// not.
static int find_on_mount(const struct copy *copy, const char *path, char **found,
                         struct error *err) {
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "app", copy->app);
    auto_json *status = client_call(copy->client, "sandbox_status", arguments, err);
    if (!status)
        return -1;
    json_object *innermost = NULL;
    json_each (mount, json_get(json_at(json_get(status, "apps"), 0), "mounts"))
        if (path_within(path, json_get_text_or(mount, "path", "?")))
            innermost = mount;
    const char *root = json_get_text(innermost, "path"),
               *target = json_get_text(innermost, "sandbox_path");
    if (innermost && !target)
        return error_set(err, ERR_FORBIDDEN, "%s is on the app's mount %s, which is withheld: %s",
                         path, root, json_get_text_or(innermost, "reason", ""));
    if (innermost)
        *found = path_clean(target, path_below(path, root));
    return 0;
}

static int transfer(struct copy *copy, const char *typed, bool is_inward, struct error *err) {
    auto_free char *path = path_clean(PAYLOAD_WORKING_DIRECTORY, typed);
    auto_free char *mounted = NULL;
    bool is_the_sandboxes = path_within(path, PAYLOAD_WORKING_DIRECTORY);
    if (!is_the_sandboxes && find_on_mount(copy, path, &mounted, err) < 0)
        return -1;
    const char *ending = text_ends(typed, "/")                           ? "/"
                         : text_ends(typed, "/.") || text_is(typed, ".") ? "/."
                                                                         : "";
    auto_free char *remote = xformat("%s%s", mounted ? mounted : path, ending);
    copy->remote = remote;
    if (is_inward && !is_the_sandboxes && !mounted)
        fprintf(
            stderr,
            "sidebox: %s is on none of the app's mounts, so only the sandbox will have the copy\n",
            path);
    int result = is_inward                     ? copy_in(copy, err)
                 : is_the_sandboxes || mounted ? 1
                                               : copy_out_of_image(copy, err);
    result = result == 1 ? copy_out(copy, err) : result;
    copy->remote = NULL;
    return result;
}

int run_cp(const struct config *config, char *const *words, struct error *err) {
    bool is_inward = colon_of(words[1]);
    const char *remote = words[is_inward], *colon = colon_of(remote);
    if (!colon || colon == remote || colon_of(words[!is_inward]) || !*words[!is_inward]) {
        error_format(
            err, ERR_INVALID,
            "write one of the two as APP:PATH; begin a local path that has a colon with ./");
        return EXIT_USAGE;
    }
    auto_client client = { 0 };
    if (client_open(&client, config, err) < 0)
        return EXIT_FAILURE;
    auto_free char *app = xstrndup(remote, (size_t)(colon - remote));
    struct copy copy = { config, &client,           app,
                         NULL,   words[!is_inward], progress_start(config->quiet) };
    int result = transfer(&copy, colon + 1, is_inward, err);
    progress_end(&copy.progress, result == 0);
    return result == 0          ? 0
           : interrupt_signal() ? EXIT_BY_SIGNAL + interrupt_signal()
                                : EXIT_FAILURE;
}
