#include "gateway/tools/identify.h"

#include "base/alloc.h"
#include "docker/containers.h"
#include "gateway/call/inner.h"
#include "gateway/tools/table.h"

static const char *const files[] = { "/etc/passwd", "/etc/group" };

struct identifying {
    struct op op;
    struct op *step;
    struct call *call;
    identify_done *done;
    bool needs_home;
    json_object *app;
    struct buf contents[COUNT(files)];
    size_t file;
    struct error unread; // why the app, or a file, could not be read
};

static void identifying_free(struct op *op) {
    struct identifying *identifying = CONTAINER_OF(op, struct identifying, op);
    op_cancel(&identifying->step);
    json_object_put(identifying->app);
    for (size_t i = 0; i < COUNT(files); i++)
        buf_free(&identifying->contents[i]);
    free(identifying);
}

static void finish(struct identifying *identifying) {
    const struct error *unread = identifying->unread.kind ? &identifying->unread : NULL;
    struct app_user user;
    struct error err;
    bool is_found =
        identifying->app && account_resolve(identifying->app, buf_text(&identifying->contents[0]),
                                            buf_text(&identifying->contents[1]), &user, &err) == 0;
    op_end(&identifying->op);
    identifying->done(identifying->call, is_found ? &user : NULL, unread,
                      is_found ? NULL
                      : unread ? unread
                               : &err);
    op_free(&identifying->op);
}

static void read_next(struct identifying *identifying);

static void on_read(void *owner, json_object *result, const struct error *err) {
    struct identifying *identifying = owner;
    if (err && err->kind != ERR_NOT_FOUND)
        identifying->unread = *err;
    buf_add_text(&identifying->contents[identifying->file++],
                 json_get_text_or(result, "content", ""));
    read_next(identifying);
}

static void read_next(struct identifying *identifying) {
    if (!identifying->app || identifying->file == COUNT(files) ||
        !(identifying->needs_home || account_needs_files(identifying->app))) {
        finish(identifying);
        return;
    }
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "path", files[identifying->file]);
    json_set_text(arguments, "from", "app");
    json_set_int(arguments, "max_bytes", WIRE_MAX_READ);
    inner_start(identifying->call, &identifying->step,
                &(struct inner_request){ &tool_read_file, identifying->call->app, arguments,
                                         on_read, identifying });
}

static void on_app(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct identifying *identifying = owner;
    identifying->app = json_object_get(reply->json);
    if (!identifying->app)
        error_format(&identifying->unread, ERR_UNAVAILABLE, "the app's user is not known: %s",
                     err ? err->text : "the Engine did not describe it");
    read_next(identifying);
}

void identify_start(struct call *call, bool needs_home, identify_done *done) {
    struct identifying *identifying = xalloc(sizeof *identifying);
    *identifying = (struct identifying){ .call = call, .done = done, .needs_home = needs_home };
    op_begin(&identifying->op, &call->step, identifying_free);
    docker_inspect(call->services.site->docker, &identifying->step, call->app_id, on_app,
                   identifying);
}
