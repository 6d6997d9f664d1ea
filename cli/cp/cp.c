// `sidebox cp`: works out which side is which, and holds what the two directions share.
#include <errno.h>
#include <ev.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/crypto.h"
#include "base/path.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/cp/copy.h"
#include "cli/interrupt.h"
#include "wire/paths.h"

int copy_run_script(struct copy *copy, const char *script, const char *const *words,
                    struct attachment attachment, struct error *err) {
    auto_buf command = { 0 };
    buf_add_text(&command, "set --");
    for (; *words; words++) {
        buf_add_char(&command, ' ');
        text_add_shell_word(&command, *words);
    }
    buf_format(&command, "\n%s", script);
    if (!utf8_is_valid(command.data, command.length))
        return error_set(err, ERR_INVALID, "the name is not UTF-8; copy the folder that holds it");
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

int copy_start_helper(struct helper *helper, const char *const *arguments, int piped,
                      struct error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, ERR_UNAVAILABLE, "cannot make a pipe: %s", strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[piped], piped);
    // The loop would reap it and take its status, so the loop is made first and then told not to.
    ev_default_loop(0);
    signal(SIGCHLD, SIG_DFL);
    int failure =
        posix_spawnp(&helper->pid, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[piped]);
    helper->pipe = ends[!piped];
    if (!failure)
        return 0;
    close(helper->pipe);
    helper->pid = 0;
    return error_set(err, ERR_UNAVAILABLE, "cannot run %s, which a folder's copy needs: %s",
                     arguments[0], strerror(failure));
}

bool copy_end_helper(struct helper *helper) {
    int status = 0;
    if (!helper->pid)
        return true;
    close(helper->pipe);
    return waitpid(helper->pid, &status, 0) == helper->pid && status == 0;
}

// As for `docker cp`, a local path with a colon in it begins with / or a dot.
static const char *colon_of(const char *word) {
    return *word == '/' || *word == '.' ? NULL : strchr(word, ':');
}

static int fetch(struct copy *copy, bool is_the_sandboxes, struct error *err) {
    if (is_the_sandboxes)
        return copy_out(copy, err);
    if (!copy->is_mounted) {
        int result = copy_out_by_reading(copy, err);
        return result < 0 && err->kind == ERR_NOT_FOUND ? copy_out(copy, err) : result;
    }
    if (copy_out(copy, err) == 0)
        return 0;
    // A read key, or an app that is down, still allows a single file.
    if (err->kind != ERR_FORBIDDEN && err->kind != ERR_APP_NOT_RUNNING)
        return -1;
    struct error for_a_folder = *err;
    int result = copy_out_by_reading(copy, err);
    if (result < 0 && err->kind == ERR_CONFLICT)
        *err = for_a_folder;
    return result;
}

static int transfer(struct copy *copy, bool is_inward, struct error *err) {
    const char *typed = copy->typed;
    auto_free char *path =
        *typed == '/' ? xstrdup(typed) : path_clean(PATH_WORKING_DIRECTORY, typed);
    auto_free char *name = is_inward ? copy_name_of(copy->local) : NULL;
    bool is_the_sandboxes = *typed != '/' || path_within(path, PATH_WORKING_DIRECTORY);
    if (is_the_sandboxes)
        copy->remote = path_clean("/", path);
    else if (copy_find_remote(copy, path, name, err) < 0)
        return -1;
    return is_inward ? copy_in(copy, err) : fetch(copy, is_the_sandboxes, err);
}

int run_cp(const struct config *config, char *const *words, struct error *err) {
    bool is_inward = colon_of(words[1]);
    const char *remote = words[is_inward], *colon = colon_of(remote);
    if (!colon || colon == remote || colon_of(words[!is_inward]) || !*words[!is_inward]) {
        error_format(
            err, ERR_INVALID,
            "exactly one of the two must be APP:PATH; begin a local path that has a colon with ./");
        return EXIT_USAGE;
    }
    if (text_is(words[!is_inward], "-")) {
        error_format(err, ERR_INVALID, "for stdin or stdout, use `sidebox exec APP -- cat` or tar");
        return EXIT_USAGE;
    }
    auto_client client = { 0 };
    if (client_open(&client, config, err) < 0)
        return EXIT_FAILURE;
    auto_free char *app = xstrndup(remote, (size_t)(colon - remote));
    struct copy copy = { config,    &client,
                         app,       words[!is_inward],
                         colon + 1, .progress = progress_start(config->quiet) };
    crypto_random_hex(copy.token, sizeof copy.token);
    int result = transfer(&copy, is_inward, err);
    free(copy.remote);
    strings_free(&copy.exclusions);
    progress_end(&copy.progress, result == 0);
    if (interrupt_signal())
        err->kind = ERR_NONE;
    return result == 0          ? 0
           : interrupt_signal() ? EXIT_BY_SIGNAL + interrupt_signal()
                                : EXIT_FAILURE;
}
