#include "gateway/tools/copies/layer_files.h"

#include "base/path.h"
#include "base/units.h"
#include "docker/archive.h"
#include "docker/containers.h"
#include "docker/download.h"

enum {
    MAX_CHANGES = 50000,
    MAX_PATHS = 1000,
    MAX_BYTES = 64 << 20,
    MAX_NAMES = 50,
    DIFF_SECONDS = 120
};

struct fetch {
    json_object *member, *app, *changes, *paths, *archives, *names;
    enum layer_part part;
    size_t next, room;
    layer_files_done *done;
};

static void fetch_clear(void *state) {
    struct fetch *fetch = state;
    json_object *owned[] = { fetch->app, fetch->changes, fetch->paths, fetch->archives,
                             fetch->names };
    for (size_t i = 0; i < COUNT(owned); i++)
        json_object_put(owned[i]);
}

static const char *current_path(const struct fetch *fetch) {
    return json_get_text(json_at(fetch->paths, fetch->next), "path");
}

static void end_fetch(struct call *call, const struct error *err) {
    struct fetch *fetch = call->state;
    for (; current_path(fetch) && json_length(fetch->names) < MAX_NAMES; fetch->next++)
        json_push_text(fetch->names, current_path(fetch));
    auto_json *archives = json_object_get(fetch->archives), *names = json_object_get(fetch->names);
    fetch->done(call, archives, names, err);
}

static void add_names(struct fetch *fetch, const char *folder, const struct buf *tar) {
    enum { LOOKED_AT = 4 << 20 };
    struct tar_reader reader = { 0 };
    auto_buf input = { 0 };
    buf_add(&input, tar->data, MIN(tar->length, LOOKED_AT));
    while (json_length(fetch->names) < MAX_NAMES && tar_next(&reader, &input) > 0) {
        auto_free char *path = path_clean(folder, reader.entry.name);
        if (reader.entry.type != TAR_DIRECTORY)
            json_push_text(fetch->names, path);
    }
    tar_reader_free(&reader);
}

json_object *layer_files_pack(const char *folder, const struct buf *tar) {
    auto_buf archive = { 0 };
    buf_add(&archive, folder, strlen(folder) + 1);
    buf_add(&archive, tar->data, tar->length);
    return must(json_object_new_string_len(archive.data, (int)archive.length));
}

char *layer_files_path(json_object *archive) {
    enum { LONGEST_HEADER = 128 << 10 };
    const char *folder = json_object_get_string(archive);
    size_t start = strlen(folder) + 1;
    struct tar_reader reader = { 0 };
    auto_buf input = { 0 };
    buf_add(&input, folder + start,
            MIN((size_t)json_object_get_string_len(archive) - start, LONGEST_HEADER));
    char *path = path_clean(folder, tar_next(&reader, &input) > 0 ? reader.entry.name : ".");
    tar_reader_free(&reader);
    return path;
}

static void fetch_next(struct call *call);

// A running app may have removed the file meanwhile.
static void on_archive(void *owner, const struct buf *tar, const struct error *err) {
    struct call *call = owner;
    struct fetch *fetch = call->state;
    if (err && err->kind != ERR_NOT_FOUND) {
        end_fetch(call, err);
        return;
    }
    auto_free char *folder = path_clean(current_path(fetch), "..");
    if (!err && tar) {
        json_push(fetch->archives, layer_files_pack(folder, tar));
        add_names(fetch, folder, tar);
        fetch->room -= tar->length;
    }
    fetch->next++;
    fetch_next(call);
}

static void download(struct call *call) {
    const struct fetch *fetch = call->state;
    download_archive(call->services.site->docker, &call->step, container_id(fetch->app),
                     current_path(fetch), fetch->room, on_archive, call);
}

static void on_stat(void *owner, const struct archive_stat *stat, const struct error *err) {
    if (err || stat->type == TAR_DIRECTORY)
        on_archive(owner, NULL, err);
    else
        download(owner);
}

static void fetch_next(struct call *call) {
    const struct fetch *fetch = call->state;
    if (!current_path(fetch))
        end_fetch(call, NULL);
    else if (json_get_bool(json_at(fetch->paths, fetch->next), "is_added"))
        download(call);
    else
        archive_stat(call->services.site->docker, &call->step, "", container_id(fetch->app),
                     current_path(fetch), on_stat, call);
}

static void on_change(void *owner, json_object *change) {
    const struct fetch *fetch = ((struct call *)owner)->state;
    if (json_object_object_length(fetch->changes) <= MAX_CHANGES)
        json_set_int(fetch->changes, json_get_text_or(change, "Path", "/dev"),
                     json_get_int(change, "Kind"));
}

static void on_changes(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    struct fetch *fetch = call->state;
    fetch->paths = layer_choose(&(struct layer){ fetch->changes, fetch->app,
                                                 json_get(fetch->member, "skipped"),
                                                 json_get(fetch->member, "carried") },
                                fetch->part);
    if (err)
        end_fetch(call, err);
    else if (json_length(fetch->paths) > MAX_PATHS ||
             (fetch->part == LAYER_LEFT_BEHIND &&
              json_object_object_length(fetch->changes) > MAX_CHANGES))
        end_fetch(call, &(struct error){ ERR_TOO_LARGE, "they are too many" });
    else
        fetch_next(call);
}

static void on_inspected(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    struct fetch *fetch = call->state;
    fetch->app = json_object_get(reply->json);
    if (err)
        end_fetch(call, err);
    else
        docker_changes(call->services.site->docker, &call->step, container_id(fetch->app),
                       DIFF_SECONDS, on_change, on_changes, call);
}

void layer_files_fetch(struct call *call, json_object *member, enum layer_part part,
                       layer_files_done *done) {
    *(struct fetch *)call_new_state(call, sizeof(struct fetch), fetch_clear) = (struct fetch){
        member,
        .changes = json_new_object(),
        .archives = json_new_array(),
        .names = json_new_array(),
        .part = part,
        .room = (size_t)MIN(call->services.ledger->keep_size, MAX_BYTES),
        .done = done,
    };
    docker_inspect(call->services.site->docker, &call->step, json_get_text(member, "id"),
                   on_inspected, call);
}

struct put {
    char *container;
    json_object *archive;
    bool has_made_folder;
    op_done *done;
};

static void put_clear(void *state) {
    struct put *put = state;
    free(put->container);
    json_object_put(put->archive);
}

static void send_archive(void *owner, const struct docker_reply *reply, const struct error *err);

// The old container's folder may have come about along with a file that is not copied.
static void on_put(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    struct put *put = call->state;
    if (!err || err->kind != ERR_NOT_FOUND || put->has_made_folder) {
        put->done(call, err);
        return;
    }
    auto_buf tar = { 0 };
    tar_add(&tar,
            &(struct tar_entry){ json_object_get_string(put->archive) + 1, TAR_DIRECTORY, 0755 },
            NULL);
    tar_finish(&tar);
    put->has_made_folder = true;
    docker_put_archive(call->services.site->docker, &call->step, put->container, &tar, send_archive,
                       call);
}

static void send_archive(void *owner, const struct docker_reply *reply,
                         const struct error *unused) {
    struct call *call = owner;
    const struct put *put = call->state;
    const char *folder = json_object_get_string(put->archive);
    size_t start = strlen(folder) + 1;
    struct buf tar = { (char *)folder + start,
                       (size_t)json_object_get_string_len(put->archive) - start };
    docker_put_archive_in(call->services.site->docker, &call->step, put->container, folder, &tar,
                          on_put, call);
}

void layer_files_put(struct call *call, const char *container, json_object *archive,
                     op_done *done) {
    struct put put = { xstrdup(container), json_object_get(archive), .done = done };
    *(struct put *)call_new_state(call, sizeof put, put_clear) = put;
    send_archive(call, NULL, NULL);
}
