// The gateway's part in `sidebox cp`: it resolves the path, and attaches the client to a job of the
// runner's that packs or unpacks a bundle (common/files/bundle.h).
#include "base/path.h"
#include "common/files/place.h"
#include "common/wire/paths.h"
#include "gateway/api/routes.h"
#include "gateway/tools/files/binds.h"
#include "gateway/tools/files/resolve.h"
#include "gateway/tools/jobs/attached_job.h"
#include "gateway/tools/jobs/job_id.h"
#include "gateway/tools/recording.h"

static const struct argument argument_copied_path = {
    "path", ARGUMENT_TEXT,
    .help = "As the app names it. A relative path is the sandbox's, from /sandbox.",
    .required = true, .audited = AUDITED_AS_SUBJECT
};

static const char *typed_path(const struct call *call) {
    return json_get_text(call->arguments, "path");
}

static void warn(struct call *call, const char *path, const char *remark) {
    json_object *warnings = json_get(call->result, "warnings");
    auto_free char *warning = xformat("%s %s", path, remark);
    json_push_text(warnings ? warnings : json_set_array(call->result, "warnings"), warning);
}

// Warns of the mounts below a path that the sandbox lacks there, and writes an EXCLUDE for each.
// Returns whether there are others, which it shares.
static bool exclude_inner_mounts(struct call *call, const struct resolved *resolved,
                                 struct wire_out *fields) {
    const char *path = resolved->location->path;
    bool has_shared = false;
    for (size_t i = 0; i < resolved->blueprint->mounts.count; i++) {
        const struct mount *inner = &resolved->blueprint->mounts.items[i];
        if (!path_within(inner->path, path) || text_is(inner->path, path))
            continue;
        if (text_is(inner->target, inner->path)) {
            has_shared = true;
            continue;
        }
        warn(call, inner->path,
             "is a mount that the sandbox does not have here, so it is not part of the copy");
        wire_put_text(fields, TAG_EXCLUDE, path_below(inner->path, path));
    }
    return has_shared;
}

static void start_copy(struct call *call, enum wire_type type, struct wire_out *fields) {
    auto_free char *label =
        xformat("(cp %s %s)", type == WIRE_PACK ? "from" : "to", typed_path(call));
    struct error err;
    if (type == WIRE_UNPACK && recording_ask(call, type, fields, &err) < 0) {
        call_fail(call, &err);
        return;
    }
    job_id_claim(call, fields);
    wire_put_text(fields, TAG_COMMAND, label);
    wire_put_number(fields, TAG_CLOSE_STDIN, type == WIRE_PACK);
    attached_job_start(call, type, fields);
}

static bool is_unusable(struct call *call, const struct resolved *resolved,
                        const struct error *err) {
    if (call_failed(call, err))
        return true;
    if (!resolved->location->is_dangling)
        return false;
    call_refuse(
        call, ERR_NOT_FOUND,
        "%s is a link to something that the app does not have; name the path that it leads to",
        typed_path(call));
    return true;
}

// Leaves it to the runner to see whether the path is a folder, into which the copy then goes.
static void unpack_at_or_in(struct call *call, const char *path, struct wire_out *fields) {
    auto_free char *as_typed =
        xformat("%s%s", path, place_names_folder(typed_path(call)) ? "/" : "");
    wire_put_text(fields, TAG_PATH, as_typed);
    wire_put_text(fields, TAG_NAME, json_get_text(call->arguments, "name"));
    start_copy(call, WIRE_UNPACK, fields);
}

// Writes all but the path, and gives that as the sandbox names it, for the caller to free. If the
// app would not see the copy, and the sandbox was not asked for, it fails the call and gives NULL.
static char *describe_target(struct call *call, const struct resolved *resolved,
                             struct wire_out *fields) {
    const struct location *target = resolved->location;
    bool holds_shared = exclude_inner_mounts(call, resolved, fields);
    if (target->mount) {
        wire_put_text(fields, TAG_ROOT, target->mount->target);
        return locate_in_sandbox(target->mount, target->path);
    }
    if (json_get(call->arguments, argument_in.name))
        return xstrdup(target->path);
    struct error err;
    error_format(&err, ERR_INVALID, "%s is %s, so nothing was copied", target->path,
                 holds_shared ? "only partly on the app's mounts, and the app would miss the rest"
                              : "on none of the app's mounts, and the app would never see it");
    err.advice = ADVICE_COPY_INTO_APP;
    call_fail(call, &err);
    return NULL;
}

static void on_inside_resolved(struct call *call, const struct resolved *resolved,
                               const struct error *err) {
    if (is_unusable(call, resolved, err))
        return;
    auto_wire fields = { 0 };
    auto_free char *path = describe_target(call, resolved, &fields);
    wire_put_text(&fields, TAG_PATH, path);
    if (path)
        start_copy(call, WIRE_UNPACK, &fields);
}

static void on_target_resolved(struct call *call, const struct resolved *resolved,
                               const struct error *err) {
    if (is_unusable(call, resolved, err))
        return;
    const char *name = json_get_text(call->arguments, "name");
    if (name && resolved->location->kind == KIND_DIRECTORY) {
        // That name may be a link, or a mount of its own.
        auto_free char *inside = path_clean(resolved->location->path, name);
        resolve_start(call, inside, on_inside_resolved);
        return;
    }
    auto_wire fields = { 0 };
    auto_free char *path = describe_target(call, resolved, &fields);
    if (path)
        unpack_at_or_in(call, path, &fields);
}

static int copy_in_check(json_object *arguments, struct error *err) {
    const char *name = json_get_text_or(arguments, "name", "");
    if (!strchr(name, '/') && !text_is_one_of(name, WORDS(".", "..")))
        return 0;
    return error_set(err, ERR_INVALID, "name must be a file's own name; put its folder in path");
}

// Writes the path if the call's place is the debugger or the app, and says whether it is.
static bool write_debugger_path(const struct call *call, struct wire_out *fields) {
    if (!roles[call->session->role].joins_processes)
        return false;
    auto_free char *path = resolve_in_debugger(call, typed_path(call));
    wire_put_text(fields, TAG_PATH, path);
    wire_put_number(fields, TAG_IN_APP, call_is_in_app(call));
    return true;
}

static void unpack_by_debugger(struct call *call, struct wire_out *fields) {
    auto_free char *typed = resolve_in_debugger(call, typed_path(call));
    auto_free char *path = path_clean("/", typed);
    if (call_is_in_app(call) && !mounts_is_lasting(&call->session->blueprint->mounts, path))
        warn(call, path,
             "is on none of the app's volumes or binds, so the copy ends with the container");
    wire_put_text(fields, TAG_NAME, json_get_text(call->arguments, "name"));
    start_copy(call, WIRE_UNPACK, fields);
}

static void on_compared(struct call *call, enum bind_state state) {
    if (state != BIND_CURRENT)
        warn(call, typed_path(call), binds_remark(call, state));
    auto_free char *own = path_clean(PATH_WORKING_DIRECTORY, typed_path(call));
    auto_wire fields = { 0 };
    if (write_debugger_path(call, &fields))
        unpack_by_debugger(call, &fields);
    else if (locate_is_in_sandbox(&call->session->blueprint->mounts, typed_path(call)))
        unpack_at_or_in(call, own, &fields);
    else
        resolve_start(call, typed_path(call), on_target_resolved);
}

static void copy_in_run(struct call *call) {
    if (home_awaits(call))
        return;
    auto_free char *path = path_clean(PATH_WORKING_DIRECTORY, typed_path(call));
    binds_compare(call, path, on_compared);
}

static void pack_in_sandbox(struct call *call, const char *path) {
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_PATH, path);
    start_copy(call, WIRE_PACK, &fields);
}

static void refuse_image_file(struct call *call, const char *path) {
    struct error err;
    error_format(&err, ERR_INVALID, "%s is in the app's image, which the sandbox does not have",
                 path);
    err.advice = ADVICE_READ_INSTEAD;
    call_fail(call, &err);
}

static void on_source_resolved(struct call *call, const struct resolved *resolved,
                               const struct error *err) {
    if (is_unusable(call, resolved, err))
        return;
    const struct location *source = resolved->location;
    if (source->mount) {
        // In the sandbox those mounts are covered, so the runner needs no word of them.
        auto_wire unsent = { 0 };
        auto_wire fields = { 0 };
        exclude_inner_mounts(call, resolved, &unsent);
        resolve_write_path(resolved, &fields);
        start_copy(call, WIRE_PACK, &fields);
    } else if (source->kind == KIND_ABSENT) {
        pack_in_sandbox(call, source->path);
    } else {
        refuse_image_file(call, source->path);
    }
}

static void copy_out_run(struct call *call) {
    if (home_awaits(call))
        return;
    auto_free char *own = path_clean(PATH_WORKING_DIRECTORY, typed_path(call));
    auto_wire fields = { 0 };
    if (write_debugger_path(call, &fields))
        start_copy(call, WIRE_PACK, &fields);
    else if (locate_is_in_sandbox(&call->session->blueprint->mounts, typed_path(call)))
        pack_in_sandbox(call, own);
    else
        resolve_start(call, typed_path(call), on_source_resolved);
}

static bool copy_out_is_passive(json_object *arguments) {
    return true;
}

const struct tool tool_copy_in = {
    .name = "copy_in",
    .route = ROUTE_COPY_IN,
    .scope = SCOPE_WRITE,
    .arguments =
        ARGUMENTS(&argument_app, &argument_copied_path,
                  ARGUMENT("name", ARGUMENT_TEXT,
                           "What the copy is called if the path is a folder. Left out, a "
                           "folder's content goes there.",
                           .most = 255, .audited = AUDITED_AS_NAME),
                  &argument_rescue, &argument_in, &argument_reason, &argument_irreversible),
    .uses = RECORDING_USES,
    .needs_sandbox = true,
    .check = copy_in_check,
    .run = copy_in_run,
};

const struct tool tool_copy_out = {
    .name = "copy_out",
    .route = ROUTE_COPY_OUT,
    .scope = SCOPE_WRITE,
    .arguments = ARGUMENTS(&argument_app, &argument_copied_path, &argument_rescue, &argument_in,
                           &argument_reason),
    .uses = RECORDING_USES,
    .needs_sandbox = true,
    .is_passive = copy_out_is_passive,
    .run = copy_out_run,
};
