#include "gateway/tools/identify.h"

#include "base/alloc.h"
#include "gateway/call/inner.h"
#include "gateway/tools/inspect.h"
#include "gateway/tools/table.h"

static const char *const files[] = { "/etc/passwd", "/etc/group" };

struct identifying {
    identify_done *done;
    bool needs_home;
    json_object *app;
    struct buf contents[COUNT(files)];
    size_t file;
    struct error unread; // why a file could not be read
};

static void identifying_clear(void *state) {
    struct identifying *identifying = state;
    json_object_put(identifying->app);
    for (size_t i = 0; i < COUNT(files); i++)
        buf_free(&identifying->contents[i]);
}

static void finish(struct call *call) {
    const struct identifying *identifying = call->state;
    struct app_user user;
    struct error err;
    if (account_resolve(identifying->app, buf_text(&identifying->contents[0]),
                        buf_text(&identifying->contents[1]), &user, &err) < 0)
        call_fail(call, identifying->unread.kind ? &identifying->unread : &err);
    else
        identifying->done(call, &user, identifying->unread.kind);
}

static void read_next(struct call *call);

static void on_read(void *owner, json_object *result, const struct error *err) {
    struct call *call = owner;
    struct identifying *identifying = call->state;
    if (err && err->kind != ERR_NOT_FOUND)
        identifying->unread = *err;
    buf_add_text(&identifying->contents[identifying->file++],
                 json_get_text_or(result, "content", ""));
    read_next(call);
}

static void read_next(struct call *call) {
    const struct identifying *identifying = call->state;
    if (identifying->file == COUNT(files) ||
        !(identifying->needs_home || account_needs_files(identifying->app))) {
        finish(call);
        return;
    }
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "path", files[identifying->file]);
    json_set_text(arguments, "from", "app");
    json_set_int(arguments, "max_bytes", WIRE_MAX_READ);
    inner_start(call, &call->step,
                &(struct inner_request){ &tool_read_file, call->app, arguments, on_read, call });
}

static void on_app(struct call *call, json_object *app) {
    ((struct identifying *)call->state)->app = json_object_get(app);
    read_next(call);
}

void identify_start(struct call *call, bool needs_home, identify_done *done) {
    struct identifying *identifying = call_new_state(call, sizeof *identifying, identifying_clear);
    *identifying = (struct identifying){ done, needs_home };
    inspect_start(call, on_app);
}
