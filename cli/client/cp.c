// `sidebox cp`: a bundle (common/files/bundle.h) goes from one side to the other.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/crypto.h"
#include "base/file.h"
#include "base/timer.h"
#include "base/units.h"
#include "base/utf8.h"
#include "cli/client/attach.h"
#include "cli/client/progress.h"
#include "cli/interrupt.h"
#include "cli/run.h"
#include "common/files/pack.h"
#include "common/files/unpack.h"
#include "gateway/api/errors.h"
#include "gateway/api/routes.h"

// What the two directions of `sidebox cp` share.

struct copy {
    const struct client *client;
    const char *app, *remote; // the two halves of APP:PATH
    const char *local;
    const struct config *config;
    struct progress progress;
};

// Runs the copy's job at the gateway. It adds to the attachment's arguments.
static int copy_attach(const struct copy *copy, const struct attachment *attachment,
                       struct error *err) {
    if (!utf8_is_valid(copy->remote, strlen(copy->remote)))
        return error_set(err, ERR_INVALID, "the path is not UTF-8; copy the folder that holds it");
    json_set_text(attachment->arguments, "app", copy->app);
    json_set_text(attachment->arguments, "path", *copy->remote ? copy->remote : ".");
    attach_add_place(attachment->arguments, copy->config);
    if (attach_run(copy->client, attachment, err) == 0)
        return 0;
    return err->kind || interrupt_signal()
               ? -1
               : error_set(err, ERR_UNAVAILABLE,
                           "the copy was killed in the sandbox; check what arrived, and try again");
}

// The name that a source gets in a folder: "" for a folder's content, as in "data/.".
// The caller frees it.
static char *copy_name_of(const char *source) {
    size_t end = strlen(source);
    while (end && source[end - 1] == '/')
        end--;
    auto_free char *bare = xstrndup(source, end);
    const char *slash = strrchr(bare, '/'), *name = slash ? slash + 1 : bare;
    return xstrdup(text_is_one_of(name, WORDS(".", "..")) ? "" : name);
}

// From this machine into a sandbox.

static void on_sent(void *owner, size_t length) {
    progress_add(owner, (int64_t)length);
}

// A failure travels in the bundle, so the other side discards the rest and sends us the reason.
static _Noreturn void pack_and_exit(const struct place *source, int fd) {
    struct problem problem;
    struct wire_out frame = { 0 };
    if (pack_write(source, fd, &problem) < 0) {
        problem_write(&problem, &frame, 0);
        descriptor_write(fd, frame.data, frame.length);
    }
    _exit(0);
}

// Reading files can block, so a child does it. Gives its output.
static int start_packing(const struct place *source) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fcntl(ends[0], F_SETPIPE_SZ, 1 << 20);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); // it may be waiting for a pipe that never ends
        close(ends[0]);
        pack_and_exit(source, ends[1]);
    }
    descriptor_close(&ends[1]);
    if (child < 0)
        descriptor_close(&ends[0]);
    return ends[0];
}

// The system follows the links, since no path leads to a pipe such as /dev/stdin.
static int open_source(struct place *source, const char *path, struct error *err) {
    snprintf(source->path, sizeof source->path, "%s", path);
    source->file = open(path, O_PATH | O_CLOEXEC);
    if (source->file < 0 || fstat(source->file, &source->status) < 0 || access(path, R_OK) < 0)
        return error_set(err, ERR_INVALID, "cannot read %s: %s", path, strerror(errno));
    return 0;
}

static int copy_in(struct copy *copy, struct error *err) {
    auto_place source = PLACE_NONE;
    auto_free char *name = copy_name_of(copy->local);
    if (open_source(&source, copy->local, err) < 0)
        return -1;
    if (!utf8_is_valid(name, strlen(name)))
        return error_set(err, ERR_INVALID, "the name is not UTF-8; copy the folder that holds it");
    if (copy->progress.is_shown)
        copy->progress.total = pack_estimate(&source);
    auto_fd bundle = start_packing(&source);
    if (bundle < 0)
        return error_set(err, ERR_UNAVAILABLE, "cannot start the copy: %s", strerror(errno));
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "name", name);
    return copy_attach(copy,
                       &(struct attachment){ ROUTE_COPY_IN, arguments, bundle, .sent = on_sent,
                                             .owner = &copy->progress },
                       err);
}

// From a sandbox, or from an app's image, to this machine.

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

static int copy_out(struct copy *copy, struct error *err) {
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

static const char *colon_of(const char *word) {
    return *word == '/' || *word == '.' ? NULL : strchr(word, ':');
}

int run_cp(const struct config *config, char *const *words, struct error *err) {
    bool is_inward = colon_of(words[1]);
    const char *remote = words[is_inward], *colon = colon_of(remote);
    if (!colon || colon == remote || colon_of(words[!is_inward]) || !*words[!is_inward]) {
        error_format(
            err, ERR_INVALID,
            "exactly one of the two must be APP:PATH; begin a local path that has a colon with ./");
        return EXIT_USAGE;
    }
    if (text_is(words[!is_inward], "-")) {
        error_format(err, ERR_INVALID, "for stdin or stdout, use `sidebox exec APP -- cat` or tar");
        return EXIT_USAGE;
    }
    auto_client client = { 0 };
    if (client_open(&client, config, err) < 0)
        return EXIT_FAILURE;
    auto_free char *app = xstrndup(remote, (size_t)(colon - remote));
    struct copy copy = { &client,           app,    colon + 1,
                         words[!is_inward], config, progress_start(config->quiet) };
    int result = (is_inward ? copy_in : copy_out)(&copy, err);
    progress_end(&copy.progress, result == 0);
    if (interrupt_signal())
        err->kind = ERR_NONE;
    return result == 0          ? 0
           : interrupt_signal() ? EXIT_BY_SIGNAL + interrupt_signal()
                                : EXIT_FAILURE;
}
