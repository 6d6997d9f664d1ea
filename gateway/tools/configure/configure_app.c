#include "gateway/configure/asked.h"
#include "gateway/filter/mask.h"
#include "gateway/tools/configure/safeguards.h"
#include "gateway/tools/configure/steps.h"
#include "gateway/tools/control/rules.h"
#include "gateway/tools/copies/sources.h"

static int configure_check(json_object *arguments, struct error *err) {
    auto_json *asked = asked_read(arguments, err);
    bool has_revision = json_get(arguments, "revision");
    int64_t revision = asked && has_revision ? asked_revision(arguments, err) : 0;
    if (!asked || revision < 0 || safeguards_check_arguments(arguments, err) < 0)
        return -1;
    if (has_revision == (json_first_member(asked) != NULL))
        return error_set(
            err, ERR_INVALID,
            "give either a revision, or some of image, env, unset_env, memory, cpus, pids, "
            "shm_size, open_files, command, healthcheck, volumes and networks");
    if (revision && json_length(json_get(arguments, argument_apps.name)) > 1)
        return error_set(err, ERR_INVALID,
                         "each app numbers its own revisions; name one app, or give \"previous\"");
    return rules_check_target(arguments, err);
}

static bool configure_is_passive(json_object *arguments) {
    return json_get_bool(arguments, "dry_run");
}

static void configure_run(struct call *call) {
    configure_start(call, NULL);
}

static char *mask_one_variable(const char *variable) {
    return mask_variable(&(struct masker){ 0 }, variable);
}

#define LIMIT(name, words) ARGUMENT(name, ARGUMENT_TEXT, words, .audited = AUDITED_AS_NAME)

const struct tool tool_configure_app = {
    .name = "sandbox_configure_app",
    .title = "Change how the app is set up",
    .description =
        "Makes a fix last: replaces the container with one in which the given fields differ, "
        "waits until it is ready, and saves them in the compose file. If it is not ready, the "
        "old one comes back. sandbox_undo reverses it.",
    .result =
        "`differences` (`app`, `field`, `from`, `to`), `patch`, `saved` and if not the `reason`, "
        "`left_behind`, `apps` (all that it covers), and the `change`. How the new container did "
        "is as for `sandbox_control_app`. With `rolled_back`, `restored` is the same for the old "
        "one. It may also have `snapshot_id`, `replaced_snapshot_id` and `rehearsal`. See [Lasting "
        "fixes](configuring.md).",
    .shape = CONFIGURE_SHAPE,
    .scope = SCOPE_OPERATE,
    .scope_beyond_clones = SCOPE_DEPLOY,
    .arguments = ARGUMENTS(
        &argument_app, &argument_apps,
        ARGUMENT("image", ARGUMENT_TEXT, "Another tag or digest, such as nginx:1.27.",
                 .audited = AUDITED_AS_NAME),
        ARGUMENT("env", ARGUMENT_LIST, "NAME=value, taken literally. A secret's tag stands for it.",
                 .most = 32768, .audited = AUDITED_AS_SUBJECT, .redact = mask_one_variable),
        ARGUMENT("unset_env", ARGUMENT_LIST, "Names.", .audited = AUDITED_AS_SUBJECT),
        LIMIT("memory", "Such as 512m."), LIMIT("cpus", "Such as 1.5."),
        LIMIT("pids", "Most processes."), LIMIT("shm_size", "Such as 256m."),
        LIMIT("open_files", "Most for each process."),
        ARGUMENT("command", ARGUMENT_TEXT, "As in compose; no shell reads it.", .most = 32768,
                 .may_be_structured = true, .audited = AUDITED_AS_SUBJECT, .redact = mask_shell),
        ARGUMENT("healthcheck", ARGUMENT_TEXT, "A shell command, or compose's fields as JSON.",
                 .may_be_structured = true, .audited = AUDITED_AS_SUBJECT, .redact = mask_shell),
        ARGUMENT("volumes", ARGUMENT_LIST, "NAME:PATH. Adds a volume, or moves a mount.",
                 .audited = AUDITED_AS_SUBJECT),
        ARGUMENT("networks", ARGUMENT_LIST, "To join.", .audited = AUDITED_AS_SUBJECT),
        ARGUMENT("revision", ARGUMENT_TEXT,
                 "Instead: go back to \"previous\", or a number of sandbox_history.",
                 .audited = AUDITED_AS_NAME),
        &argument_check, &argument_ready_wait,
        ARGUMENT("dry_run", ARGUMENT_SWITCH, "Only show the plan.", .audited = AUDITED_AS_NAME),
        ARGUMENT("save", ARGUMENT_SWITCH, .help = "Default true."),
        ARGUMENT("snapshot", ARGUMENT_TEXT, "app (default for an image), project or none.",
                 .audited = AUDITED_AS_NAME),
        &argument_skip,
        ARGUMENT("rehearse", ARGUMENT_SWITCH, "Try it on a clone first.",
                 .audited = AUDITED_AS_NAME),
        &argument_irreversible, &argument_reason),
    .covers_replicas = true,
    .uses = CONFIGURE_USES,
    .has_preview = true,
    .masks = true,
    .is_passive = configure_is_passive,
    .check = configure_check,
    .run = configure_run,
    .proceed = configure_proceed,
};
