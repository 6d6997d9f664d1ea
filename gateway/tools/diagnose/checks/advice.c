#include "gateway/tools/diagnose/checks/advice.h"

#include <inttypes.h>

#include "gateway/history/setup.h"
#include "gateway/tools/observe.h"

// A step may need more than reading. One that the key cannot take is left to the owner.
enum means { BY_NOTHING, BY_FILES, BY_SHELL, BY_CONTROL, BY_SETUP, BY_OWNER };

#define PROCESSES "sandbox_list_processes shows "

static const struct {
    const char *look; // for any key. One that names sandbox_list_processes is for a running app
    const char *step; // follows "Then" or "Ask its owner to"
    enum means means;
    const char *action;    // of sandbox_control_app, if that is the likely fix
    bool is_in_definition; // the lasting fix may be a variable, a limit or a network
    const char *limit; // the argument of sandbox_configure_app, if raising that is the likely fix
} advice[FINDING_KINDS] = {
    [FINDING_OOM_KILLED] = { PROCESSES "what uses the memory.",
                             "raise the limit, or have the app use less", BY_SETUP,
                             .is_in_definition = true, .limit = "memory" },
    [FINDING_START_FAILED] = { "The error names what is missing or taken.",
                               "start it once that is mended", BY_CONTROL,
                               .is_in_definition = true },
    [FINDING_MISSING] = { "sandbox_history shows how it went.",
                          "create it again, as with `docker compose up -d`", BY_OWNER },
    [FINDING_CRASH_LOOP] = { "sandbox_read_logs has the rest.", "mend any file that it names",
                             BY_FILES, .is_in_definition = true },
    [FINDING_EXITED] = { "sandbox_read_logs has the rest.", "mend any file that it names", BY_FILES,
                         .is_in_definition = true },
    [FINDING_STOPPED] = { NULL, "start it, if it should be running", BY_CONTROL, "start" },
    [FINDING_PAUSED] = { NULL, "restart it, if it should be running", BY_CONTROL, "restart" },
    [FINDING_DISK_FULL] = { "sandbox_read_file lists the folder.", "remove or truncate what can go",
                            BY_SHELL },
    [FINDING_INODES_FULL] = { "sandbox_read_file finds the folder with the many small files.",
                              "remove those that can go", BY_SHELL },
    [FINDING_DESCRIPTOR_LIMIT] = { PROCESSES
                                   "each one's open files. A leak needs a fix in the app.",
                                   "restart it, which frees them", BY_CONTROL,
                                   .is_in_definition = true, .limit = "open_files" },
    [FINDING_PROCESS_LIMIT] = { PROCESSES "what has piled up.", "restart it, which ends those",
                                BY_CONTROL, .is_in_definition = true, .limit = "pids" },
    [FINDING_MEMORY_LIMIT] = { PROCESSES "what uses the memory.",
                               "raise the limit, or have the app use less", BY_SETUP,
                               .is_in_definition = true, .limit = "memory" },
    [FINDING_DEPENDENCY_DOWN] = { "Diagnose that app, and mend it first." },
    [FINDING_OTHER_NETWORK] = { NULL, "connect it to that app's network", BY_CONTROL, "connect",
                                true },
    [FINDING_UNRESOLVED_HOST] = { "Check the name, and that what it means is running and on one of "
                                  "the app's networks.",
                                  .is_in_definition = true },
    [FINDING_LOOPBACK_ONLY] = { NULL, "set the server's address to 0.0.0.0", BY_FILES,
                                .is_in_definition = true },
    [FINDING_NOT_LISTENING] = { "Compare that address with the server's configuration, or see in "
                                "its log whether it has started.",
                                .is_in_definition = true },
    [FINDING_CANNOT_CONNECT] = { "Compare the ports of the two.", "correct the one that is wrong",
                                 BY_FILES, .is_in_definition = true },
    [FINDING_STALE_ADDRESS] = { "The app may have resolved a name once, and kept the address.",
                                "restart it", BY_CONTROL, "restart" },
    [FINDING_BAD_CERTIFICATE] = { "sandbox_check_connectivity shows the whole certificate.",
                                  "put a good one where the server reads it, which then needs a "
                                  "reload",
                                  BY_FILES },
    [FINDING_NOT_WRITABLE] = { NULL,
                               "give the app's user the folder with chown, if it has to write "
                               "there",
                               BY_SHELL },
    [FINDING_ACCESS_DENIED] = { NULL, "give the app's user access, with chown or chmod", BY_SHELL },
    [FINDING_BIND_REPLACED] = { "Only a restart mounts the host's new file.", "restart it",
                                BY_CONTROL, "restart" },
    [FINDING_CPU_THROTTLED] = { PROCESSES "what is busy.",
                                "raise the limit, or have the app do less", BY_SETUP,
                                .is_in_definition = true },
    [FINDING_UNHEALTHY] = { "sandbox_inspect_app has the last checks. See whether it is the app "
                            "that is wrong, or the check.",
                            .is_in_definition = true },
    [FINDING_RESTARTED] = { "sandbox_read_logs has what it wrote before." },
    [FINDING_LOG_ERRORS] = { "sandbox_read_logs has the lines around these." },
    [FINDING_REQUEST_FAILED] = { "sandbox_check_connectivity repeats the request, and "
                                 "sandbox_read_logs has what it brings." },
    [FINDING_FILES_CHANGED] = { NULL, "reload or restart it, if it has not read them again",
                                BY_CONTROL },
};

// Lends the words for how the key can take a step, or NULL if it cannot.
static const char *how(const struct finding *finding) {
    const struct observations *seen = finding->of;
    enum means means = finding->is_in_definition ? (finding->limit ? BY_SETUP : BY_OWNER)
                                                 : advice[finding->kind].means;
    bool is_running = container_state(seen->app) == STATE_RUNNING;
    if (means == BY_CONTROL)
        return seen->may_control ? "with sandbox_control_app" : NULL;
    if (means == BY_SETUP)
        return seen->may_configure ? "with sandbox_configure_app" : NULL;
    if (means == BY_OWNER || !(is_running ? seen->may_write : seen->may_rescue))
        return NULL;
    if (means == BY_SHELL)
        return is_running ? "in sandbox_exec_command" : "in sandbox_exec_command with rescue: true";
    return is_running ? "with sandbox_edit_file" : "with sandbox_edit_file and rescue: true";
}

// A command can mend an app and leave no change, as SQL does. To take an earlier change back could
// then break the app anew.
static bool may_be_mended(const struct finding *finding) {
    const struct observations *seen = finding->of;
    if (finding->kind != FINDING_LOG_ERRORS || finding->has_ended ||
        container_state(seen->app) != STATE_RUNNING)
        return false;
    int64_t commanded_at = 0;
    each_of_project (other, seen) {
        if (container_state(other->app) == STATE_RUNNING && other->standing == STANDING_FAILING &&
            !other->failed_at)
            return false;
        commanded_at = MAX(commanded_at, other->commanded_at);
    }
    return commanded_at > json_get_int(json_at(seen->errors, 0), "time");
}

static char *write_next(const struct finding *finding) {
    const char *look = advice[finding->kind].look, *step = advice[finding->kind].step;
    struct buf next = { 0 };
    if (finding->cause)
        return xformat("Mend its cause first: %s of %s.", finding_name(finding->cause->kind),
                       finding->cause->app);
    if (may_be_mended(finding))
        return xstrdup("A command has run since, and may have mended this. Repeat the request that "
                       "failed, with sandbox_check_connectivity, before you take anything back.");
    if (look &&
        (!text_starts(look, PROCESSES) || container_state(finding->of->app) == STATE_RUNNING))
        buf_add_text(&next, look);
    step = finding->is_in_definition ? "change how it is mounted" : step;
    auto_free char *sentence = !step || finding->has_ended ? NULL
                               : how(finding) ? xformat("You can %s, %s.", step, how(finding))
                                              : xformat("Ask its owner to %s.", step);
    if (sentence)
        buf_join(&next, " ", sentence);
    auto_free char *where = compose_advise(finding->of->app, finding->of->may_configure);
    if ((advice[finding->kind].is_in_definition || finding->is_in_definition ||
         json_get(finding->follows, "revision")) &&
        !strstr(buf_text(&next), "sandbox_configure_app"))
        buf_format(&next, "%sA lasting change is made %s.", next.length ? " " : "", where);
    return buf_take(&next);
}

static json_object *set_fix(json_object *item, const char *tool, const char *app) {
    json_object *fix = json_set_object(item, "fix");
    json_set_text(fix, "tool", tool);
    json_object *arguments = json_set_object(fix, "arguments");
    json_set_text(arguments, "app", app);
    return arguments;
}

// "Previous" means the one before the newest.
static bool can_be_rolled_back(const struct observations *changed, json_object *event) {
    if (event != observations_last(changed, WORDS("created", "updated")) ||
        !text_is(json_get_text(event, "kind"), "created"))
        return false;
    json_each (difference, json_get(event, "differences"))
        if (!text_is_one_of(json_get_text(difference, "field"),
                            WORDS("ports", "read_only", "user", "working_dir", "entrypoint")))
            return true;
    return false;
}

static void raise_limit(json_object *item, const struct finding *finding) {
    enum { MEBIBYTE = 1 << 20, LEAST_MEBIBYTES = 128, LEAST_COUNT = 256 };
    auto_json *setup = setup_read(finding->of->app, NULL);
    const char *name = finding->limit ? finding->limit : advice[finding->kind].limit;
    int64_t limit = name ? json_get_int(setup, name) : 0;
    if (limit > 0 && text_is_one_of(name, WORDS("memory", "shm_size")))
        json_set_format(set_fix(item, "sandbox_configure_app", finding->app), name, "%" PRId64 "m",
                        MAX(2 * limit / MEBIBYTE, LEAST_MEBIBYTES));
    else if (limit > 0)
        json_set_format(set_fix(item, "sandbox_configure_app", finding->app), name, "%" PRId64,
                        MAX(4 * limit, LEAST_COUNT));
}

static void describe_fix(json_object *item, const struct finding *finding) {
    const struct observations *seen = finding->of,
                              *changed =
                                  observations_of(seen, json_get_text(finding->follows, "app"));
    const char *action = advice[finding->kind].action;
    bool is_down = changed && container_state(changed->app) != STATE_RUNNING;
    bool is_of_setup = json_get(finding->follows, "of_setup");
    if (finding->network && seen->may_configure) {
        json_set_words(set_fix(item, "sandbox_configure_app", finding->app), "networks",
                       WORDS(finding->network));
    } else if (action && seen->may_control &&
               (finding->kind != FINDING_OTHER_NETWORK || finding->network)) {
        json_object *arguments = set_fix(item, "sandbox_control_app", finding->app);
        json_set_text(arguments, "action", action);
        json_set_text(arguments, "network", finding->network);
    } else if (changed && json_get_bool(finding->follows, "undoable") &&
               (is_of_setup ? changed->may_configure
                : is_down   ? changed->may_rescue
                            : changed->may_write)) {
        json_object *arguments = set_fix(item, "sandbox_undo", container_name(changed->app));
        json_set_shared(arguments, "change_id", json_get(finding->follows, "change_id"));
        if (is_down && !is_of_setup)
            json_set_bool(arguments, "rescue", true);
    } else if (changed && changed->may_configure && can_be_rolled_back(changed, finding->follows)) {
        json_set_text(set_fix(item, "sandbox_configure_app", container_name(changed->app)),
                      "revision", "previous");
    } else if (seen->may_configure) {
        raise_limit(item, finding);
    }
}

void advice_describe(json_object *item, const struct finding *finding) {
    auto_free char *next = write_next(finding);
    json_set_text(item, "next", next);
    if (!finding->cause && !finding->has_ended && !may_be_mended(finding))
        describe_fix(item, finding);
}
