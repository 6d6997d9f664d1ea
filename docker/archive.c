#include "docker/archive.h"

#include <string.h>

#include "base/crypto.h"
#include "base/text.h"
#include "base/timer.h"
#include "base/turns.h"

static const double DOWNLOAD_SECONDS = 0.8;

// Go's os.FileMode.
#define MODE_DIRECTORY (INT64_C(1) << 31)
#define MODE_LINK (INT64_C(1) << 27)
#define MODE_SPECIAL ((INT64_C(7) << 24) | (INT64_C(1) << 21) | (INT64_C(1) << 19))

struct download {
    struct op op;
    struct op *askers_turn, *turn, *request, *deadline;
    struct docker_request waiting_request;
    struct docker *docker;
    char *container, *route;
    archive_stat_done *stat_done;
    archive_read_done *read_done;
    void *owner;
    struct tar_reader reader;
    struct buf input, bytes;
    struct archive_content content;
    size_t wanted, received, root_length;
    bool begun;
};

// Only an asker's first request waits for the container, so no asker can fill that line.
static struct turns askers, containers;

static void send_request(void *owner) {
    struct download *download = owner;
    docker_call(download->docker, &download->request, &download->waiting_request);
}

static void wait_for_container(void *owner) {
    struct download *download = owner;
    turns_wait(&containers, download->container, &download->turn, send_request, download);
}

static void download_free(struct op *op) {
    struct download *download = CONTAINER_OF(op, struct download, op);

    op_cancel(&download->request);
    op_cancel(&download->deadline);
    op_cancel(&download->turn);
    op_cancel(&download->askers_turn);
    free(download->container);
    free(download->route);
    tar_reader_free(&download->reader);
    buf_free(&download->input);
    buf_free(&download->bytes);
    json_object_put(download->content.entries);
    free(download);
}

static struct download *download_start(struct docker *docker, struct op **slot, const char *asker,
                                       const char *container, const char *path,
                                       struct docker_request request) {
    struct download *download = xalloc(sizeof *download);
    op_begin(&download->op, slot, download_free);
    auto_free char *escaped = text_url_escape(path);
    download->docker = docker;
    request.path = download->route = xformat("/containers/%s/archive?path=%s", container, escaped);
    request.owner = download;
    request.timeout = 10;
    download->waiting_request = request;
    download->container = xstrdup(container);
    auto_free char *line = xformat("%s %s", container, asker);
    turns_wait(&askers, line, &download->askers_turn, wait_for_container, download);
    return download;
}

static const struct error behind_link = {
    ERR_UNAVAILABLE,
    "this Engine cannot read the image of a container that has a mount at or "
    "below an absolute link, such as /etc/localtime or /var/run. Engine 29.5.2 or later can, "
    "and so can a debugger while the app runs"
};

#define NESTED_FILE_LEAD "openat "
#define NESTED_FILE_END ": read-only file system"

char *archive_find_nested_file(const struct error *err) {
    const char *start = err ? strstr(err->text, NESTED_FILE_LEAD) : NULL;
    const char *end = start ? strstr(start, NESTED_FILE_END) : NULL;
    if (!end)
        return NULL;
    start += strlen(NESTED_FILE_LEAD);
    return xformat("/%.*s", (int)(end - start), start);
}

static void explain_nested_file(const char *path, struct error *err) {
    error_format(
        err, ERR_UNAVAILABLE,
        "this Engine cannot read the image of a container that has a file mounted inside a "
        "read-only mount (" NESTED_FILE_LEAD "%.500s" NESTED_FILE_END
        "). Engines after 29.8.1 can, and so can a debugger while the app runs",
        path + 1);
}

static void on_stat(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct download *download = owner;
    auto_buf decoded = { 0 };
    auto_json *json = NULL;
    struct error unreadable = { ERR_UNAVAILABLE, "the Engine did not describe the path" };
    if (!err && !(reply->path_stat &&
                  crypto_add_decoded(&decoded, reply->path_stat, strlen(reply->path_stat)) &&
                  json_parse(decoded.data, decoded.length, 100, &json, &unreadable) == 0))
        err = &unreadable;
    if (err && strstr(err->text, "path escapes from parent"))
        err = &behind_link;
    auto_free char *nested = archive_find_nested_file(err);
    if (nested) {
        explain_nested_file(nested, &unreadable);
        err = &unreadable;
    }
    int64_t mode = json_get_int(json, "mode");
    struct archive_stat stat = {
        .type = mode & MODE_LINK        ? TAR_LINK
                : mode & MODE_DIRECTORY ? TAR_DIRECTORY
                : mode & MODE_SPECIAL   ? TAR_OTHER
                                        : TAR_FILE,
        .size = json_get_int(json, "size"),
        .link_target = json_get_text_or(json, "linkTarget", ""),
    };
    op_end(&download->op);
    download->stat_done(download->owner, err ? NULL : &stat, err);
    op_free(&download->op);
}

static void on_second_thoughts(void *owner) {
    on_stat(owner, &(struct docker_reply){ 0 }, NULL);
}

// An answer to HEAD has no body, so the reason for a failure is asked for with a GET.
static void on_head(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct download *download = owner;
    if (err && err->kind == ERR_UNAVAILABLE)
        docker_call(download->docker, &download->request,
                    &(struct docker_request){ .path = download->route,
                                              .timeout = 10,
                                              .opened = on_second_thoughts,
                                              .done = on_stat,
                                              .owner = download });
    else
        on_stat(download, reply, err);
}

void archive_stat(struct docker *docker, struct op **slot, const char *asker, const char *container,
                  const char *path, archive_stat_done *done, void *owner) {
    struct download *download =
        download_start(docker, slot, asker, container, path,
                       (struct docker_request){ .method = "HEAD", .done = on_head });
    download->stat_done = done;
    download->owner = owner;
}

static void download_finish(struct download *download, bool cut, const struct error *err) {
    static const struct error empty = { ERR_UNAVAILABLE,
                                        "the Engine sent none of the path in time" };
    if (!err && !download->begun)
        err = &empty;
    op_cancel(&download->request);
    op_end(&download->op);
    download->content.bytes = &download->bytes;
    download->content.cut = cut;
    download->read_done(download->owner, err ? NULL : &download->content, err);
    op_free(&download->op);
}

void archive_describe_access(json_object *described, uint32_t uid, uint32_t gid, uint32_t mode) {
    json_set_format(described, "owner", "%u:%u", uid, gid);
    json_set_format(described, "mode", "%03o", mode & 07777);
}

// A directory comes with all that lies below it; only its own entries are kept.
static void note_entry(struct download *download, const struct tar_entry *entry) {
    static const char *const type_names[] = { "file", "directory", "link", "other" };
    if (!download->begun) {
        download->begun = true;
        download->root_length = strlen(entry->name);
        download->content.type = entry->type;
        download->content.mode = entry->mode;
        download->content.uid = entry->uid;
        download->content.gid = entry->gid;
        download->content.size = (int64_t)MIN(entry->size, INT64_MAX);
        download->content.entries = entry->type == TAR_DIRECTORY ? json_new_array() : NULL;
        return;
    }
    const char *name = entry->name + strnlen(entry->name, download->root_length);
    size_t length = strcspn(name, "/");
    if (!download->content.entries || !length || (name[length] && name[length + 1]))
        return;
    json_object *item = json_push_object(download->content.entries);
    json_set(item, "name", json_new_bytes(name, length));
    json_set_text(item, "type", type_names[entry->type]);
    json_set_int(item, "size", (int64_t)MIN(entry->size, INT64_MAX));
    archive_describe_access(item, entry->uid, entry->gid, entry->mode);
}

static void on_received(void *owner, struct buf *body) {
    struct download *download = owner;
    download->received += body->length;
    buf_add(&download->input, body->data, body->length);
    buf_consume(body, body->length);

    int got = 0;
    while ((!download->begun || download->content.entries) &&
           json_length(download->content.entries) < ARCHIVE_MAX_ENTRIES &&
           (got = tar_next(&download->reader, &download->input)) > 0)
        note_entry(download, &download->reader.entry);
    bool is_single = download->begun && !download->content.entries;
    if (is_single)
        tar_read(&download->reader, &download->input, &download->bytes);

    if (got < 0)
        download_finish(download, true,
                        &(struct error){ ERR_UNAVAILABLE, "the Engine's archive is damaged" });
    else if (is_single && (!download->reader.left || download->bytes.length >= download->wanted))
        download_finish(download, download->reader.left > 0, NULL);
    else if (download->received > ARCHIVE_MAX_BYTES ||
             json_length(download->content.entries) >= ARCHIVE_MAX_ENTRIES)
        download_finish(download, true, NULL);
}

static void on_deadline(void *owner) {
    download_finish(owner, true, NULL);
}

static void on_opened(void *owner) {
    struct download *download = owner;
    timer_start(&download->deadline, DOWNLOAD_SECONDS, on_deadline, download);
}

static void on_ended(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct download *download = owner;
    download_finish(download, download->reader.left > 0, err);
}

void archive_read(struct docker *docker, struct op **slot, const char *asker, const char *container,
                  const char *path, size_t wanted, archive_read_done *done, void *owner) {
    struct download *download = download_start(
        docker, slot, asker, container, path,
        (struct docker_request){ .opened = on_opened, .received = on_received, .done = on_ended });
    download->read_done = done;
    download->owner = owner;
    download->wanted = wanted;
}
