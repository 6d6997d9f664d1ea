#include <string.h>

// sandbox_write_file and sandbox_edit_file, and their preview for an approver.
#include "base/path.h"
#include "common/files/place.h"
#include "common/wire/paths.h"
#include "gateway/api/routes.h"
#include "gateway/call/call.h"
#include "gateway/sandbox/report.h"
#include "gateway/tools/files/binds.h"
#include "gateway/tools/files/resolve.h"
#include "gateway/tools/files/tags.h"
#include "gateway/tools/recording.h"

// What a write would do, for whoever is asked to approve it.

#define NOT_SHOWN "# it is binary, or over 1 MiB, so no diff is shown\n"

static void on_diffed(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    const char *hunks = json_get_text_or(json_at(rows, 0), "hunks", NOT_SHOWN);
    json_set_format(call->result, "diff", "%s%s", json_get_text(call->result, "diff"),
                    *hunks ? hunks : "# its content stays the same\n");
    if (!call_failed(call, err))
        call_succeed(call);
}

static bool is_on_apps_files(const struct call *call, const char *path) {
    return roles[call->session->role].joins_processes
               ? call_is_in_app(call)
               : mounts_at_target(&call->session->blueprint->mounts, path) != NULL;
}

static void on_previewed(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    auto_free char *path = wire_text(reply->fields, TAG_PATH);
    bool exists = wire_has(reply->fields, TAG_KIND);
    json_set_text(call->result, "path", path);
    json_set_bool(call->result, "visible_to_app", is_on_apps_files(call, path));
    text_make_printable(path);
    json_set_format(call->result, "diff", "--- %s%s\n+++ b%s\n", exists ? "a" : "",
                    exists ? path : "/dev/null", path);
    report_text(call->result, "proof", reply->fields, TAG_PROOF);
    if (!json_get_text(call->result, "proof"))
        call_refuse(call, ERR_UNAVAILABLE,
                    "the sandbox gave no account of the file; call sandbox_reset");
    else if (!wire_has(reply->fields, TAG_DATA))
        on_diffed(call, NULL, NULL);
    else
        store_ask(call->services.ledger->store, &call->step, "SELECT diff(?, ?) AS hunks",
                  VALUES(value_bytes(wire_get(reply->fields, TAG_OLD_DATA)),
                         value_bytes(wire_get(reply->fields, TAG_DATA))),
                  on_diffed, call);
}

// Sends WIRE_WRITE with these fields as a preview, and ends the call with { path, diff, proof }.
static void preview_start(struct call *call, struct wire_out *fields, double seconds) {
    wire_put_number(fields, TAG_PREVIEW, true);
    call_ask(call, WIRE_WRITE, fields, seconds, on_previewed);
}

// Changes a file through the runner, at the place where the app will see it.

#define WRITE_RESULT                                                                             \
    "`path` (where it was written, with links followed), `size`, `visible_to_app` (it can read " \
    "the change, but may not have), and [`change`](changes.md)."

#define WRITE_SHAPE RECORDING_SHAPE "path size:integer visible_to_app:boolean"

#define OR_THE_SANDBOX "To change the sandbox's own copy, pass from: \"sandbox\""

static const struct argument argument_written_path = {
    "path", ARGUMENT_TEXT, .help = "As the app names it. A relative one is from /sandbox.",
    .required = true, .audited = AUDITED_AS_SUBJECT
};
static const struct argument argument_written_from = {
    "from", ARGUMENT_TEXT, .help = "app: refuse unless the app will see it.", .choices = from_names
};

enum { WRITE_SECONDS = 30 };

// The call's state is the fields of its request.
static void free_fields(void *fields) {
    wire_free(fields);
}

static void on_compared(struct call *call, enum bind_state state) {
    const char *path = json_get_text(call->result, "path");
    bool is_debuggers = roles[call->session->role].joins_processes;
    bool is_visible = is_on_apps_files(call, path);
    json_set_bool(call->result, "visible_to_app", is_visible && binds_is_apps_view(call, state));
    if (is_visible && state != BIND_CURRENT)
        call_note(call, "%s %s.", path, binds_remark(call, state));
    else if (is_visible)
        call_note(call,
                  "Written, but not applied: most apps read a file again only after a signal or a "
                  "restart%s.",
                  call->caller->key->scope >= SCOPE_OPERATE ? ", which sandbox_control_app gives"
                                                            : ", which needs an operate key");
    if (is_debuggers && is_visible && !mounts_is_lasting(&call->session->blueprint->mounts, path))
        call_note(call, "The file is on no volume or bind, so this change ends with the container "
                        "(on a tmpfs, with "
                        "its next stop). For a lasting fix, change the image or mount the file.");
    if (!is_debuggers && !is_visible && !path_within(path, PATH_WORKING_DIRECTORY))
        call_note(call, "The file is only in the sandbox. The app sees just its own mounts, which "
                        "sandbox_status lists.");
    call_succeed(call);
}

static void compare_binds(struct call *call) {
    binds_compare(call, json_get_text(call->result, "path"), on_compared);
}

static void on_written(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    auto_free char *path = wire_text(reply->fields, TAG_PATH);
    json_set_text(call->result, "path", path);
    json_set_int(call->result, "size", wire_number(reply->fields, TAG_SIZE));
    auto_free char *encoding = wire_text(reply->fields, TAG_ENCODING);
    if (*encoding)
        call_note(call, "The file was in %.10s, and still is.", encoding);
    recording_report(call, reply->fields, compare_binds);
}

static void send_write(struct call *call) {
    struct wire_out *fields = call->state;
    struct error err;
    wire_put_text(fields, TAG_PROOF, call->proof);
    wire_put_number(fields, TAG_AS_TEXT, !arguments_ask_for_bytes(call->arguments));
    if (call->is_preview)
        preview_start(call, fields, WRITE_SECONDS);
    else if (recording_ask(call, WIRE_WRITE, fields, &err) < 0)
        call_fail(call, &err);
    else
        call_ask(call, WIRE_WRITE, fields, WRITE_SECONDS, on_written);
}

static void write_to(struct call *call, const char *path, const struct mount *mount) {
    wire_put_text(call->state, TAG_PATH, path);
    wire_put_text(call->state, TAG_ROOT, mount ? mount->target : NULL);
    tags_put_back(call, call->state, send_write);
}

static void on_resolved(struct call *call, const struct resolved *resolved,
                        const struct error *err) {
    if (call_failed(call, err))
        return;
    const struct location *found = resolved->location;
    if (found->mount) {
        auto_free char *path = locate_in_sandbox(found->mount, found->path);
        write_to(call, path, found->mount);
    } else if (found->kind == KIND_DIRECTORY) {
        call_refuse(call, ERR_INVALID, "%s is a folder; name a file", found->path);
    } else if (found->kind != KIND_ABSENT) {
        call_refuse(
            call, ERR_INVALID,
            "%s exists only in the app's image, not on a mount, so the app would never see the "
            "change. Fix it where the image is built, or mount a file over it; until then, an "
            "operate key can change it with in: \"app\". " OR_THE_SANDBOX,
            found->path);
    } else if (json_get(call->arguments, "from")) {
        call_refuse(call, ERR_INVALID,
                    "%s is on none of the app's mounts, so the app would never see it. "
                    "sandbox_status lists them",
                    found->path);
    } else {
        auto_free char *path = path_clean("/", json_get_text(call->arguments, "path"));
        write_to(call, path, NULL);
    }
}

static void write_by_debugger(struct call *call, const char *typed) {
    auto_free char *path = resolve_in_debugger(call, typed);
    wire_put_number(call->state, TAG_IN_APP, call_is_in_app(call));
    write_to(call, path, NULL);
}

// For a tool that needs the sandbox. Takes `fields`, which are those of WIRE_WRITE but for the
// path, and ends the call.
static void write_start(struct call *call, struct wire_out *fields) {
    if (home_awaits(call))
        return;
    *(struct wire_out *)call_new_state(call, sizeof *fields, free_fields) = *fields;
    *fields = (struct wire_out){ 0 };
    const char *typed = json_get_text(call->arguments, "path"),
               *from = json_get_text(call->arguments, "from");
    auto_free char *path = path_clean(PATH_WORKING_DIRECTORY, typed);
    if (place_names_folder(typed))
        call_refuse(call, ERR_INVALID, "%s names a folder; name a file", typed);
    else if (roles[call->session->role].joins_processes)
        write_by_debugger(call, typed);
    else if (from ? text_is(from, "sandbox")
                  : locate_is_in_sandbox(&call->session->blueprint->mounts, typed))
        write_to(call, path, NULL);
    else
        resolve_start(call, typed, on_resolved);
}

static const char *mode_digits(json_object *arguments) {
    const char *mode = json_get_text(arguments, "mode");
    return text_starts(mode, "0o") ? mode + 2 : mode;
}

static int write_check(json_object *arguments, struct error *err) {
    const char *mode = mode_digits(arguments);
    if (!mode ||
        (text_is_made_of(mode, "01234567") && strlen(mode) >= 3 && strtol(mode, NULL, 8) <= 07777))
        return 0;
    return error_set(err, ERR_INVALID, "mode must be octal digits, such as \"644\" or \"0755\"");
}

static int write_fields(json_object *arguments, struct wire_out *fields, struct error *err) {
    if (mode_digits(arguments))
        wire_put_number(fields, TAG_MODE, strtol(mode_digits(arguments), NULL, 8));
    auto_buf content = { 0 };
    if (arguments_read_bytes(arguments, "content", "encoding", &content, err) < 0)
        return -1;
    wire_put(fields, TAG_DATA, content.data, content.length);
    return 0;
}

static void write_run(struct call *call) {
    auto_wire fields = { 0 };
    struct error err;
    if (write_fields(call->arguments, &fields, &err) < 0)
        call_fail(call, &err);
    else
        write_start(call, &fields);
}

const struct tool tool_write_file = {
    .name = "sandbox_write_file",
    .title = "Write a file",
    .description =
        "Creates or replaces a file on one of the app's mounts, or in the sandbox, "
        "making folders as needed. An existing file keeps its owner and mode, and a new "
        "one takes its folder's owner, so a non-root app can still use it: prefer this "
        "to writing from a shell. Files of the "
        "app's image or tmpfs need in: \"app\" and an operate key. The app is not reloaded.",
    .result = WRITE_RESULT,
    .shape = WRITE_SHAPE,
    .scope = SCOPE_WRITE,
    .arguments = ARGUMENTS(
        &argument_app, &argument_written_path,
        ARGUMENT("content", ARGUMENT_BYTES, "The whole new content.", .most = API_MAX_BODY,
                 .required = true),
        ARGUMENT("encoding", ARGUMENT_TEXT, "Default: utf-8.", .choices = encoding_names),
        ARGUMENT("mode", ARGUMENT_TEXT,
                 .help =
                     "Octal permissions as a string, such as \"755\". Default: unchanged, or 644.",
                 .is_octal = true),
        &argument_written_from, &argument_rescue, &argument_in, &argument_reason,
        &argument_irreversible, &argument_approval_wait),
    .is_idempotent = true,
    .has_preview = true,
    .uses = RECORDING_USES,
    .needs_sandbox = true,
    .check = write_check,
    .run = write_run,
};

static int edit_check(json_object *arguments, struct error *err) {
    if (json_object_get_string_len(json_get(arguments, "old_text")) > 0)
        return 0;
    return error_set(err, ERR_INVALID,
                     "old_text is empty; to write a whole file, use sandbox_write_file");
}

static void put_argument(struct wire_out *fields, enum wire_tag tag, json_object *value) {
    wire_put(fields, tag, json_object_get_string(value), (size_t)json_object_get_string_len(value));
}

static void edit_run(struct call *call) {
    auto_wire fields = { 0 };
    put_argument(&fields, TAG_OLD_DATA, json_get(call->arguments, "old_text"));
    put_argument(&fields, TAG_DATA, json_get(call->arguments, "new_text"));
    write_start(call, &fields);
}

const struct tool tool_edit_file = {
    .name = "sandbox_edit_file",
    .title = "Edit a file",
    .description =
        "Replaces one piece of text in a file of up to 8 MiB, on one of the app's mounts or in the "
        "sandbox. old_text must be there exactly once; otherwise nothing changes. The file keeps "
        "its owner and mode. Files of the app's image need in: \"app\" and an operate key. The app "
        "is not reloaded.",
    .result = WRITE_RESULT,
    .shape = WRITE_SHAPE,
    .scope = SCOPE_WRITE,
    .arguments = ARGUMENTS(
        &argument_app, &argument_written_path,
        ARGUMENT("old_text", ARGUMENT_BYTES,
                 "The exact text to replace, with its spaces. The file keeps its kind of line end.",
                 .most = API_MAX_BODY, .required = true),
        ARGUMENT("new_text", ARGUMENT_BYTES, "What to put in its place; may be empty.",
                 .most = API_MAX_BODY, .required = true),
        &argument_written_from, &argument_rescue, &argument_in, &argument_reason,
        &argument_irreversible, &argument_approval_wait),
    .check = edit_check,
    .has_preview = true,
    .uses = RECORDING_USES,
    .needs_sandbox = true,
    .run = edit_run,
};
