#include <inttypes.h>

#include "base/path.h"
#include "base/utf8.h"
#include "docker/archive.h"
#include "gateway/tools/files/resolve.h"
#include "gateway/tools/report.h"
#include "wire/paths.h"

enum { DEFAULT_BYTES = 10240, RUNNER_SECONDS = 10, FALLBACK_SECONDS = 5 };

struct file_read {
    int64_t offset, most;
    struct error in_app; // why the app did not have it, if it was asked first
    bool is_on_shared_mount;
};

static void write_range(const struct file_read *reading, struct wire_out *fields) {
    wire_put_number(fields, TAG_OFFSET, reading->offset);
    wire_put_number(fields, TAG_MAX, reading->most);
}

static void set_content(struct call *call, const char *data, size_t length, int64_t offset,
                        int64_t size) {
    const char *asked = json_get_text(call->arguments, "encoding");
    bool as_base64 = asked ? text_is(asked, "base64") : length && memchr(data, '\0', length);
    auto_buf content = { 0 };
    if (as_base64) {
        crypto_add_base64(&content, data, length);
    } else if (length) {
        size_t orphans = offset ? utf8_orphaned_start(data, length) : 0;
        size_t unfinished = offset + (int64_t)length < size
                                ? utf8_unfinished_end(data + orphans, length - orphans)
                                : 0;
        length -= unfinished < length ? unfinished : 0;
        buf_add(&content, data + orphans, length - orphans);
        if (!utf8_is_valid(content.data, content.length))
            call_note(call,
                      "Bytes that are not UTF-8 were replaced; encoding \"base64\" is exact.");
    }
    json_set(call->result, "content", json_new_bytes(content.data, content.length));
    json_set_text(call->result, "encoding", as_base64 ? "base64" : "utf-8");
    json_set_int(call->result, "size", size);
    json_set_int(call->result, "offset", offset);
    json_set_int(call->result, "next_offset", offset + (int64_t)length);
    json_set_bool(call->result, "truncated", offset + (int64_t)length < size);
}

static int by_name(const void *a, const void *b) {
    return strcmp(json_get_text_or(*(json_object *const *)a, "name", ""),
                  json_get_text_or(*(json_object *const *)b, "name", ""));
}

static void set_entries(struct call *call, json_object *entries, bool cut) {
    json_object_array_sort(entries, by_name);
    json_set_shared(call->result, "entries", entries);
    json_set_bool(call->result, "truncated", cut);
}

static void answer_from_runner(struct call *call, struct wire_view reply) {
    struct wire_view data = wire_get(reply, TAG_DATA);
    auto_json *entries = json_new_array();
    wire_each (item, reply, TAG_ITEM) {
        if (json_length(entries) == ARCHIVE_MAX_ENTRIES)
            break;
        json_object *entry = json_push_object(entries);
        report_text(entry, "name", item, TAG_PATH);
        report_text(entry, "type", item, TAG_KIND);
        json_set_int(entry, "size", wire_number(item, TAG_SIZE));
    }
    if (data.data)
        set_content(call, data.data, data.length, wire_count(reply, TAG_OFFSET, INT64_MAX / 2),
                    wire_number(reply, TAG_SIZE));
    else
        set_entries(call, entries, wire_number(reply, TAG_MORE));
    call_succeed(call);
}

static void on_sandbox_read(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    const struct file_read *reading = call->state;
    // The sandbox's empty folder must not pass for the app's withheld one.
    if (err || (reading->in_app.kind == ERR_FORBIDDEN && !wire_has(reply->fields, TAG_DATA))) {
        call_fail(call, reading->in_app.kind ? &reading->in_app : err);
        return;
    }
    json_set_text(call->result, "from", "sandbox");
    report_text(call->result, "path", reply->fields, TAG_PATH);
    answer_from_runner(call, reply->fields);
}

static void on_sandbox(void *owner, const struct error *err) {
    struct call *call = owner;
    if (err) {
        on_sandbox_read(call, NULL, err);
        return;
    }
    const char *typed = json_get_text(call->arguments, "path");
    auto_free char *path = xformat("%s%s", *typed == '/' ? "" : PATH_WORKING_DIRECTORY "/", typed);
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_PATH, path);
    write_range(call->state, &fields);
    call_ask(call, WIRE_READ, &fields, RUNNER_SECONDS, on_sandbox_read);
}

static void on_rescue_looked_for(void *owner, const struct docker_reply *reply,
                                 const struct error *err) {
    if (err && err->kind == ERR_NOT_FOUND)
        call_succeed(owner);
    else
        call_refuse(owner, ERR_UNAVAILABLE,
                    "a rescue container was being started or removed during the read; try again");
}

static void on_downloaded(void *owner, const struct archive_content *content,
                          const struct error *err) {
    struct call *call = owner;
    const struct file_read *reading = call->state;
    if (call_failed(call, err))
        return;
    size_t start = (size_t)MIN(reading->offset, content->size);
    if (content->entries) {
        set_entries(call, content->entries, content->cut);
        if (content->cut)
            call_note(call,
                      "The Engine lists a folder by sending all that is below it, and this one is "
                      "too large. Entries are missing; name a file or a smaller folder.");
    } else if (content->type == TAR_FILE && start <= content->bytes->length) {
        set_content(call, buf_text(content->bytes) + start,
                    MIN(content->bytes->length - start, (size_t)reading->most), (int64_t)start,
                    content->size);
    } else {
        call_refuse(call, ERR_UNAVAILABLE, "the file changed, or came too slowly; try again");
        return;
    }
    // resolve.c says why a rescue container makes such a read unsafe.
    if (reading->is_on_shared_mount)
        docker_inspect(call->services.site->docker, &call->step,
                       sandbox_name(call->app_id, ROLE_RESCUE).text, on_rescue_looked_for, call);
    else
        call_succeed(call);
}

static void download(struct call *call, const struct resolved *resolved) {
    const struct location *found = resolved->location;
    const struct mount *movable = mounts_find_movable(resolved->mounts);
    struct file_read *reading = call->state;
    reading->is_on_shared_mount = found->mount && !resolved->app_is_up;
    reading->offset = reading->offset < 0 ? MAX(found->size + reading->offset, 0)
                                          : MIN(reading->offset, found->size);
    if (movable)
        call_refuse(
            call, ERR_FORBIDDEN,
            "this app's image cannot be read, since that could show a withheld mount. Its mount %s "
            "lies deep in a writable one, where a command could make Docker mount things "
            "elsewhere. Shared mounts can be read while a sandbox or a rescue container runs",
            movable->path);
    else if (found->kind == KIND_OTHER)
        call_refuse(call, ERR_INVALID, "%s is neither a regular file nor a directory", found->path);
    else if (found->kind == KIND_FILE && reading->offset >= ARCHIVE_MAX_BYTES)
        call_refuse(
            call, ERR_TOO_LARGE,
            "%s has %" PRId64
            " bytes, and only its first 8 MiB can be read without holding up the app.%s",
            found->path, found->size,
            found->mount
                ? " With the app down, use sandbox_exec_command with rescue: true for the rest"
                : "");
    else
        archive_read(call->services.site->docker, &call->step, call->app_id, found->path,
                     (size_t)(reading->offset + reading->most), on_downloaded, call);
}

static void on_mount_read(void *owner, const struct link_reply *reply, const struct error *err) {
    if (call_failed(owner, err))
        return;
    if (wire_has(reply->fields, TAG_LINK))
        call_refuse(owner, ERR_UNAVAILABLE, "the path has just become a link; try again");
    else
        answer_from_runner(owner, reply->fields);
}

static void read_in_app(struct call *call, const struct resolved *resolved) {
    json_set_text(call->result, "from", "app");
    json_set_text(call->result, "path", resolved->location->path);
    if (!resolved->location->mount || !resolved->has_runner) {
        download(call, resolved);
        return;
    }
    auto_wire fields = { 0 };
    resolve_write_path(resolved->location, &fields);
    write_range(call->state, &fields);
    call_ask(call, WIRE_READ, &fields, RUNNER_SECONDS, on_mount_read);
}

static void on_resolved(struct call *call, const struct resolved *resolved,
                        const struct error *err) {
    struct file_read *reading = call->state;
    if (!err && resolved->location->kind != KIND_ABSENT) {
        read_in_app(call, resolved);
        return;
    }
    if (err)
        reading->in_app = *err;
    else
        error_format(&reading->in_app, ERR_NOT_FOUND,
                     "%s does not exist; read its folder to see what does",
                     resolved->location->path);
    enum error_kind kind = reading->in_app.kind;
    if (json_get(call->arguments, "from") || !resolved->app_is_up ||
        (kind != ERR_NOT_FOUND && kind != ERR_FORBIDDEN)) {
        call_fail(call, &reading->in_app);
        return;
    }
    call_prepare_sandbox(
        call, (struct prepare_request){ .timeout = FALLBACK_SECONDS, .done = on_sandbox });
}

static void read_run(struct call *call) {
    json_object *arguments = call->arguments;
    const char *path = json_get_text(arguments, "path");
    struct file_read *reading = call_new_state(call, sizeof *reading, NULL);
    reading->offset = json_get_int(arguments, "offset");
    reading->most =
        json_get(arguments, "max_bytes") ? json_get_int(arguments, "max_bytes") : DEFAULT_BYTES;

    if (json_get(arguments, "from") ? text_is(json_get_text(arguments, "from"), "sandbox")
                                    : *path != '/')
        call_prepare_sandbox(call, (struct prepare_request){ .done = on_sandbox });
    else
        resolve_start(call, path, on_resolved);
}

const struct tool tool_read_file = {
    .name = "sandbox_read_file",
    .title = "Read a file or list a folder",
    .description =
        "Reads a file, or lists a folder, as the app sees it: its volumes and also its image's own "
        "files, even when it is down or has no shell. A path that the app does not have is tried "
        "in the sandbox, and so is a relative one, from /sandbox. For the end of a log, use a "
        "negative offset. /proc, /sys, /dev, secrets and other withheld mounts cannot be read.",
    .result = "`from`, `path` (with links followed), `truncated`, and for a file `content`, "
              "`encoding`, `size`, `offset` and `next_offset`; for a folder `entries` (`name`, "
              "`type`, `size`), at most 1000.",
    .scope = SCOPE_READ,
    .arguments =
        ARGUMENTS(&argument_app,
                  ARGUMENT("path", ARGUMENT_TEXT, "The file or folder.", .required = true,
                           .audited = AUDITED_AS_SUBJECT),
                  ARGUMENT("from", ARGUMENT_TEXT, "Look only in the app, or only in the sandbox.",
                           .choices = from_names),
                  ARGUMENT("offset", ARGUMENT_INTEGER,
                           "Byte to start at; a negative one counts from the end. Default 0.",
                           -0x1p53, 0x1p53),
                  ARGUMENT("max_bytes", ARGUMENT_INTEGER,
                           "Most to return. Default 10240, at most 1048576.", 1, WIRE_MAX_READ),
                  ARGUMENT("encoding", ARGUMENT_TEXT,
                           "Of the content. Default: utf-8, or base64 for binary data.",
                           .choices = encoding_names)),
    .uses = USES_ENGINE | USES_SANDBOX,
    .run = read_run,
};
