#include "cli/client/out.h"

#include <errno.h>
#include <fcntl.h>

#include "base/crypto.h"
#include "base/local_path.h"
#include "cli/interrupt.h"
#include "common/files/unpack.h"
#include "gateway/api/problems.h"
#include "gateway/api/routes.h"

struct download {
    struct copy *copy;
    struct unpack unpack;
    bool has_started;
};

static void on_started(void *owner) {
    ((struct download *)owner)->has_started = true;
}

static int on_output(void *owner, const char *data, size_t length, struct error *err) {
    struct download *download = owner;
    struct problem problem;
    if (unpack_feed(&download->unpack, data, length, &problem) < 0)
        return problem_as_error(&problem, err);
    download->copy->progress.total = download->unpack.size;
    progress_add(&download->copy->progress, (int64_t)length);
    return 0;
}

static void put_page(struct wire_out *bundle, json_object *page, const struct buf *bytes) {
    if (!json_get_int(page, "offset")) {
        size_t entry = wire_open_frame(bundle, 0, WIRE_ENTRY);
        wire_put_text(bundle, TAG_KIND, "file");
        wire_put_number(bundle, TAG_MODE, 0666);
        wire_put_number(bundle, TAG_SIZE, json_get_int(page, "size"));
        wire_close_frame(bundle, entry);
    }
    for (size_t at = 0; at < bytes->length; at += BUNDLE_MAX_FRAME)
        wire_put_frame(
            bundle, 0, WIRE_CONTENT,
            (struct wire_view){ bytes->data + at, MIN(bytes->length - at, BUNDLE_MAX_FRAME) });
    if (!json_get_bool(page, "truncated"))
        wire_put_frame(bundle, 0, WIRE_END, (struct wire_view){ 0 });
}

// Passes the page on as a piece of a bundle. Fails with ERR_CONFLICT if the path is a folder.
static int read_page(struct download *download, int64_t *offset, struct error *err) {
    const struct copy *copy = download->copy;
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "app", copy->app);
    json_set_text(arguments, "path", copy->remote);
    json_set_text(arguments, "from", "app");
    json_set_text(arguments, "encoding", "base64");
    json_set_int(arguments, "offset", *offset);
    json_set_int(arguments, "max_bytes", WIRE_MAX_READ);
    auto_json *page = client_call(copy->client, "sandbox_read_file", arguments, err);
    if (!page)
        return -1;
    const char *content = json_get_text(page, "content");
    if (!content)
        return error_set(
            err, ERR_CONFLICT,
            "%s is a folder of the app's image, from which only single files can be copied. For "
            "the sandbox's folder of that name, use tar through `sidebox exec`",
            copy->remote);
    auto_buf bytes = { 0 };
    crypto_add_decoded(&bytes, content, strlen(content));
    if (json_get_int(page, "offset") != *offset ||
        (json_get_bool(page, "truncated") && !bytes.length))
        return error_set(err, ERR_UNAVAILABLE, "the file shrank, or came too slowly; try again");
    *offset += (int64_t)bytes.length;
    auto_wire bundle = { 0 };
    put_page(&bundle, page, &bytes);
    return on_output(download, bundle.data, bundle.length, err);
}

// The read tool needs no write key and no sandbox, and reaches the image. It gives single files.
static int read_instead(struct download *download, struct error *err) {
    struct error for_a_folder = *err;
    int result = 0;
    interrupt_catch(NULL);
    for (int64_t offset = 0; result == 0 && !download->unpack.is_whole;)
        result = read_page(download, &offset, err);
    interrupt_release();
    if (result < 0 && err->kind == ERR_CONFLICT && for_a_folder.advice != ADVICE_READ_INSTEAD)
        *err = for_a_folder;
    return result;
}

static int fetch(struct download *download, struct error *err) {
    auto_json *arguments = json_new_object();
    if (copy_attach(download->copy,
                    &(struct attachment){ ROUTE_COPY_OUT, arguments, -1, on_output,
                                          .started = on_started, .owner = download },
                    err) == 0)
        return 0;
    bool may_be_readable = err->advice == ADVICE_READ_INSTEAD || err->kind == ERR_FORBIDDEN ||
                           err->kind == ERR_APP_NOT_RUNNING || err->kind == ERR_UNAVAILABLE;
    const char *place = download->copy->config->in;
    return !download->has_started && may_be_readable &&
                   (!place || text_is_any_case(place, "sandbox")) && *download->copy->remote == '/'
               ? read_instead(download, err)
               : -1;
}

static int write_to_sink(void *fd, const char *data, size_t length) {
    return interrupt_write(*(int *)fd, data, length);
}

// A pipe or a device is written to, not replaced.
static bool is_sink(const char *path) {
    struct stat status;
    return text_is(path, "/dev/stdout") ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

int copy_out(struct copy *copy, struct error *err) {
    auto_fd sink = -1;
    if (is_sink(copy->local) && (sink = open(copy->local, O_WRONLY | O_APPEND | O_CLOEXEC)) < 0)
        return error_set(err, ERR_UNAVAILABLE, "cannot write %s: %s", copy->local, strerror(errno));
    auto_free char *target = local_path_absolute(copy->local);
    auto_free char *name = copy_name_of(copy->remote);
    struct download download = { copy };
    mode_t mask = umask(0);
    umask(mask);
    unpack_open(&download.unpack,
                &(struct unpack_request){ { target, .verb = "write", .is_local = true },
                                          name,
                                          { .drops_set_id = true },
                                          mask,
                                          sink >= 0 ? write_to_sink : NULL,
                                          &sink });
    struct problem problem;
    int result = fetch(&download, err);
    interrupt_catch(NULL); // to stop now would leave half of the files in place
    if (result == 0 && unpack_finish(&download.unpack, &problem) < 0)
        result = problem_as_error(&problem, err);
    unpack_close(&download.unpack);
    interrupt_release();
    return result;
}
