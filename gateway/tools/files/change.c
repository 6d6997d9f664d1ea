#include "gateway/tools/files/change.h"

#include "base/path.h"
#include "common/files/place.h"
#include "common/wire/paths.h"
#include "gateway/tools/files/binds.h"
#include "gateway/tools/files/home.h"
#include "gateway/tools/files/preview.h"
#include "gateway/tools/files/resolve.h"
#include "gateway/tools/files/tags.h"
#include "gateway/tools/report.h"

#define OR_THE_SANDBOX "To change the sandbox's own copy, pass from: \"sandbox\""

const struct argument argument_changed_path = {
    "path", ARGUMENT_TEXT, .help = "As the app names it. A relative one is from /sandbox.",
    .required = true, .audited = AUDITED_AS_SUBJECT
};
const struct argument argument_changed_from = {
    "from", ARGUMENT_TEXT,
    .help = "sandbox: the sandbox's own path. app: refuse unless the app will see it.",
    .choices = from_names
};

enum { WRITE_SECONDS = 30 };

// The call's state is the fields of its request.
static void free_fields(void *fields) {
    wire_free(fields);
}

static void on_compared(struct call *call, enum bind_state state) {
    const char *path = json_get_text(call->result, "path");
    const struct mounts *mounts = &call->session->blueprint->mounts;
    bool is_debuggers = roles[call->session->role].joins_processes;
    bool is_visible = is_debuggers ? call_is_in_app(call) : mounts_at_target(mounts, path) != NULL;
    json_set_bool(call->result, "visible_to_app", is_visible && binds_is_apps_view(call, state));
    if (is_visible && state != BIND_CURRENT)
        call_note(call, "%s %s.", path, binds_remark(call, state));
    else if (is_visible)
        call_note(call,
                  "Written, but not applied: most apps read a file again only after a signal or a "
                  "restart%s.",
                  call->caller->key->scope >= SCOPE_OPERATE ? ", which sandbox_control_app gives"
                                                            : ", which needs an operate key");
    if (is_debuggers && is_visible && !mounts_is_lasting(mounts, path))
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

void file_change_start(struct call *call, struct wire_out *fields) {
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
