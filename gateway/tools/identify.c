#include "gateway/tools/identify.h"

#include <math.h>

#include "base/alloc.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "docker/containers.h"
#include "gateway/call/inner.h"
#include "gateway/tools/table.h"
#include "reconcile/plan/platform.h"

static const char *const files[] = { "/etc/passwd", "/etc/group" };

struct identifying {
    struct op op;
    struct op *step;
    struct call *call;
    identify_done *done;
    void *owner;
    bool is_for_login;
    struct account server; // root, unless the app has dropped that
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

// An app that is still root may be starting, and is asked again more rarely as it grows older.
static double seconds_to_keep(const struct identifying *identifying, const struct app_user *user) {
    double age =
        (double)(timestamp_now() - container_time(identifying->app, "StartedAt")) / NANOSECONDS;
    return identifying->unread.kind ? 0 : user->account.uid ? INFINITY : MIN(age / 10, 60);
}

static void give_user(struct identifying *identifying, struct app_user *user) {
    struct session *session = identifying->call->session;
    if (identifying->is_for_login) {
        identifying->done(identifying->owner, user, NULL);
        return;
    }
    user->has_dropped_root = identifying->server.uid;
    if (user->has_dropped_root)
        user->account = identifying->server;
    session->app_user = *user;
    session->app_user_until = INFINITY;
    identifying->done(identifying->owner, user, NULL);
    session->app_user_until = timer_now() + seconds_to_keep(identifying, user);
}

static void finish(struct identifying *identifying) {
    struct app_user user;
    struct error err;
    op_end(&identifying->op);
    if (identifying->app && account_resolve(identifying->app, buf_text(&identifying->contents[0]),
                                            buf_text(&identifying->contents[1]), &user, &err) == 0)
        give_user(identifying, &user);
    else
        identifying->done(identifying->owner, NULL,
                          identifying->unread.kind ? &identifying->unread : &err);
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
        !(identifying->is_for_login || account_needs_files(identifying->app))) {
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

static void on_processes(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct identifying *identifying = owner;
    json_object *app = identifying->app,
                *info = docker_info(identifying->call->services.site->docker);
    if (err ? account_find_promised(app, &identifying->server)
            : account_find_running(app, json_get(reply->json, "Processes"), platform_root_uid(info),
                                   &identifying->server))
        json_set_format(json_get(app, "Config"), "User", "%u", identifying->server.uid);
    read_next(identifying);
}

static void on_app(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct identifying *identifying = owner;
    identifying->app = json_object_get(reply->json);
    if (!identifying->app)
        error_format(&identifying->unread, ERR_UNAVAILABLE, "the app's user is not known: %s",
                     err ? err->text : "the Engine did not describe it");
    if (json_get(identifying->app, "Config") && !identifying->is_for_login &&
        account_starts_as_root(identifying->app))
        docker_top(identifying->call->services.site->docker, &identifying->step,
                   identifying->call->app_id, on_processes, identifying);
    else
        read_next(identifying);
}

static void start(struct op **slot, struct identifying like) {
    struct identifying *identifying = xalloc(sizeof *identifying);
    const struct call *call = like.call;
    *identifying = like;
    op_begin(&identifying->op, slot, identifying_free);
    docker_inspect(call->services.site->docker, &identifying->step, call->app_id, on_app,
                   identifying);
}

void identify_login(struct call *call, struct op **slot, identify_done *done, void *owner) {
    start(slot,
          (struct identifying){ .call = call, .done = done, .owner = owner, .is_for_login = true });
}

void identify_server(struct call *call, struct op **slot, identify_done *done, void *owner) {
    start(slot, (struct identifying){ .call = call, .done = done, .owner = owner });
}

const struct app_user *identify_kept(const struct call *call) {
    return timer_now() < call->session->app_user_until ? &call->session->app_user : NULL;
}
