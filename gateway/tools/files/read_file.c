#include <inttypes.h>

#include "base/path.h"
#include "common/wire/paths.h"
#include "docker/archive.h"
#include "gateway/filter/file_mask.h"
#include "gateway/sandbox/report.h"
#include "gateway/tools/files/binds.h"
#include "gateway/tools/files/read_result.h"
#include "gateway/tools/files/resolve.h"

enum { RUNNER_SECONDS = 10, FALLBACK_SECONDS = 5 };

struct file_read {
    struct wire_out request; // that waits for its runner
    link_done *on_reply;
    int64_t offset;              // of a download
    struct error in_app;         // why the app did not have it, if it was asked first
    struct blueprint *blueprint; // of a download
};

static void file_read_clear(void *state) {
    struct file_read *reading = state;
    wire_free(&reading->request);
    blueprint_drop(reading->blueprint);
}

static void on_runner_ready(void *owner, const struct error *err) {
    struct call *call = owner;
    struct file_read *reading = call->state;
    if (err)
        reading->on_reply(call, &(struct link_reply){ 0 }, err);
    else
        call_ask(call, WIRE_READ, &reading->request, RUNNER_SECONDS, reading->on_reply);
}

// Takes the fields that name the file. A `timeout` of 0 is the usual wait for the runner.
static void ask_runner(struct call *call, struct wire_out *fields, double timeout,
                       link_done *done) {
    struct file_read *reading = call->state;
    wire_free(&reading->request);
    reading->request = *fields;
    reading->on_reply = done;
    *fields = (struct wire_out){ 0 };
    read_result_write_range(call, &reading->request);
    call_prepare_sandbox(call,
                         (struct prepare_request){ .timeout = timeout, .done = on_runner_ready });
}

static void on_sandbox_read(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    const struct file_read *reading = call->state;
    // The sandbox's empty folder must not pass for the app's withheld one.
    if (err || (reading->in_app.kind == ERR_FORBIDDEN &&
                !wire_is(wire_get(reply->fields, TAG_KIND), "file"))) {
        call_fail(call, reading->in_app.kind ? &reading->in_app : err);
        return;
    }
    json_set_text(call->result, "from", roles[call->session->role].noun);
    report_text(call->result, "path", reply->fields, TAG_PATH);
    read_result_from_runner(call, reply->fields, call_succeed);
}

static void read_own_file(struct call *call, enum role role, double timeout) {
    const char *typed = json_get_text(call->arguments, "path");
    auto_free char *path = xformat("%s%s", *typed == '/' ? "" : PATH_WORKING_DIRECTORY "/", typed);
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_PATH, path);
    call_use_session(call, role);
    ask_runner(call, &fields, timeout, on_sandbox_read);
}

// A path that the app does not have, or withholds, may mean the sandbox's own file.
static void fail_or_try_sandbox(struct call *call, bool app_is_up, const struct error *err) {
    struct file_read *reading = call->state;
    reading->in_app = *err;
    if (json_get(call->arguments, "from") || call_is_in_app(call) || !app_is_up ||
        (err->kind != ERR_NOT_FOUND && err->kind != ERR_FORBIDDEN))
        call_fail(call, err);
    else
        read_own_file(call, ROLE_SANDBOX, FALLBACK_SECONDS);
}

static void on_downloaded(void *owner, const struct archive_content *content,
                          const struct error *err) {
    struct call *call = owner;
    const struct file_read *reading = call->state;
    if (call_failed(call, err))
        return;
    int64_t start = MIN(reading->offset, content->size);
    if (!content->entries && (content->type != TAR_FILE || (size_t)start > content->bytes->length))
        call_refuse(call, ERR_UNAVAILABLE, "the file changed, or came too slowly; try again");
    else
        read_result_from_archive(call, reading->blueprint, content, start);
}

static void download(struct call *call, const struct resolved *resolved) {
    const struct location *found = resolved->location;
    const struct mount *movable = mounts_find_movable(&resolved->blueprint->mounts);
    struct file_read *reading = call->state;
    reading->blueprint = blueprint_keep(resolved->blueprint);
    int64_t offset = json_get_int(call->arguments, "offset");
    reading->offset = offset < 0 ? MAX(found->size + offset, 0) : MIN(offset, found->size);
    int64_t wanted = json_get(call->arguments, "contains")
                         ? ARCHIVE_MAX_BYTES
                         : reading->offset + read_result_most(call) + FILE_MASK_MARGIN;
    if (movable)
        call_refuse(
            call, ERR_FORBIDDEN,
            "this app's image cannot be read, since that could show a withheld mount. Its mount %s "
            "lies deep in a writable one, where a command could make Docker mount things "
            "elsewhere. Its shared mounts can be read",
            movable->path);
    else if (found->kind == KIND_OTHER)
        call_refuse(call, ERR_INVALID, "%s is neither a regular file nor a directory", found->path);
    else if (found->kind == KIND_FILE && reading->offset >= ARCHIVE_MAX_BYTES)
        call_refuse(call, ERR_TOO_LARGE,
                    "%s has %" PRId64
                    " bytes, and only its first 8 MiB can be read without holding up the app",
                    found->path, found->size);
    else
        archive_read(call->services.site->docker, &call->step, call->caller->key->name,
                     call->app_id, found->path, (size_t)wanted, on_downloaded, call);
}

static void on_compared(struct call *call, enum bind_state state) {
    if (state != BIND_CURRENT)
        call_note(call, "%s %s.", json_get_text(call->result, "path"), binds_remark(call, state));
    call_succeed(call);
}

static void compare_binds(struct call *call) {
    binds_compare(call, json_get_text_or(call->result, "path", "/"), on_compared);
}

static void on_mount_read(void *owner, const struct link_reply *reply, const struct error *err) {
    if (call_failed(owner, err))
        return;
    if (wire_has(reply->fields, TAG_LINK))
        call_refuse(owner, ERR_UNAVAILABLE, "the path has just become a link; try again");
    else
        read_result_from_runner(owner, reply->fields, compare_binds);
}

static void on_resolved(struct call *call, const struct resolved *resolved,
                        const struct error *err) {
    struct error absent;
    if (!err && resolved->location->kind == KIND_ABSENT) {
        error_format(&absent, ERR_NOT_FOUND, "%s does not exist; read its folder to see what does",
                     resolved->location->path);
        err = &absent;
    }
    if (err) {
        fail_or_try_sandbox(call, resolved->app_is_up, err);
        return;
    }
    json_set_text(call->result, "from", "app");
    json_set_text(call->result, "path", resolved->location->path);
    if (!resolved->location->mount) {
        download(call, resolved);
        return;
    }
    auto_wire fields = { 0 };
    resolve_write_path(resolved, &fields);
    ask_runner(call, &fields, 0, on_mount_read);
}

static void on_read_anywhere(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (err) {
        fail_or_try_sandbox(call, true, err);
        return;
    }
    json_set_text(call->result, "from", "app");
    report_text(call->result, "path", reply->fields, TAG_PATH);
    on_mount_read(call, reply, NULL);
}

static void read_anywhere(void *owner, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    auto_free char *path = resolve_in_debugger(call, json_get_text(call->arguments, "path"));
    auto_wire fields = { 0 };
    wire_put_number(&fields, TAG_IN_APP, true);
    wire_put_text(&fields, TAG_PATH, path);
    ask_runner(call, &fields, 0, on_read_anywhere);
}

static void on_debugger_tried(void *owner, const struct error *err) {
    struct call *call = owner;
    if (!err && call->caller->key->scope >= SCOPE_OPERATE) {
        read_anywhere(call, NULL);
        return;
    }
    auto_free char *path = err ? xstrdup(json_get_text(call->arguments, "path"))
                               : resolve_in_debugger(call, json_get_text(call->arguments, "path"));
    if (err)
        call_use_session(call, ROLE_SANDBOX);
    resolve_start(call, path, on_resolved);
}

static void try_debugger(struct call *call) {
    call_use_session(call, ROLE_DEBUGGER);
    call_prepare_sandbox(
        call, (struct prepare_request){ .is_optional = true, .done = on_debugger_tried });
}

static void read_run(struct call *call) {
    if (home_awaits(call))
        return;
    const char *from = json_get_text(call->arguments, "from");
    call_new_state(call, sizeof(struct file_read), file_read_clear);
    if (call_is_in_app(call))
        call_prepare_sandbox(call, (struct prepare_request){ .done = read_anywhere });
    else if (call_asked_role(call) != ROLE_SANDBOX ||
             (from ? text_is(from, "sandbox") : *json_get_text(call->arguments, "path") != '/'))
        read_own_file(call, call_asked_role(call), 0);
    else
        try_debugger(call);
}

const struct tool tool_read_file = {
    .name = "sandbox_read_file",
    .title = "Read a file or list a folder",
    .description =
        "Reads a file, or lists a folder, as the app sees it: its volumes and also its image's own "
        "files, even when it is down or has no shell. A path that it lacks, or a relative one, is "
        "tried in the sandbox. Withheld mounts and a tmpfs need an operate key. A secret in a file "
        "appears as a tag, "
        "****{3fa9c1}, which the write tools turn back into it.",
    .result = "`from`, `path` (with links followed), `owner`, `mode`, `size`, `offset`, "
              "`next_offset` and "
              "`truncated`. For a file, "
              "`content` and `encoding`. For a folder, up to 1000 `entries` (`name`, `type`, "
              "`size`, `owner`, `mode`), sorted by name; "
              "its size and offsets count entries.",
    .shape =
        "from path owner mode content encoding size:integer offset:integer next_offset:integer "
        "truncated:boolean entries[]{name type size:integer owner mode}",
    .scope = SCOPE_READ,
    .arguments = ARGUMENTS(
        &argument_app,
        ARGUMENT("path", ARGUMENT_TEXT, "The file or folder.", .required = true,
                 .audited = AUDITED_AS_SUBJECT),
        ARGUMENT("from", ARGUMENT_TEXT, "Look only in the app, or only in the sandbox.",
                 .choices = from_names),
        ARGUMENT("offset", ARGUMENT_INTEGER,
                 "Byte, or entry of a folder, to start at; a negative one counts from the end.",
                 -ARGUMENT_LARGEST, ARGUMENT_LARGEST),
        ARGUMENT("contains", ARGUMENT_TEXT,
                 .help = "Only the lines, or names, that have this text, in any case."),
        &argument_in, ARGUMENT("max_bytes", ARGUMENT_INTEGER, "Default 10240.", 1, WIRE_MAX_READ),
        ARGUMENT("encoding", ARGUMENT_TEXT,
                 "Of the content. Default: utf-8, or base64 for binary data.",
                 .choices = encoding_names)),
    .masks = true,
    .uses = USES_ENGINE | USES_SANDBOX,
    .run = read_run,
};
