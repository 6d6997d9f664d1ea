#include "gateway/copies/guard.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

struct guard {
    struct op op;
    int line; // its stdin: a byte dismisses it, and the end of the file has it act
};

static void guard_free(struct op *op) {
    struct guard *guard = CONTAINER_OF(op, struct guard, op);
    close(guard->line);
    free(guard);
}

// It has a session of its own and blocks every signal, so that what ends the gateway spares it.
static int spawn(char *const *arguments, int input) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
    int cause =
        posix_spawn(&(pid_t){ 0 }, "/proc/self/exe", &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

int guard_start(struct op **slot, const struct strings *container_ids, double seconds,
                struct error *err) {
    auto_strings arguments = { 0 };
    auto_free char *limit = xformat("%.3f", seconds);
    int ends[2];
    strings_add_all(&arguments, WORDS("sidebox", GUARD_COMMAND, limit));
    strings_add_all(&arguments, (const char *const *)container_ids->items);
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_set(err, ERR_UNAVAILABLE, "the gateway has no file descriptor left");
    int cause = spawn(arguments.items, ends[0]);
    close(ends[0]);
    if (cause) {
        close(ends[1]);
        return error_set(err, ERR_UNAVAILABLE, "the process that guards a pause cannot start: %s",
                         strerror(cause));
    }
    struct guard *guard = xalloc(sizeof *guard);
    guard->line = ends[1];
    op_begin(&guard->op, slot, guard_free);
    return 0;
}

void guard_dismiss(struct op **slot) {
    if (*slot)
        (void)!write(OP_AS(struct guard, *slot, guard_free)->line, "", 1);
    op_cancel(slot);
}
