#include "gateway/tools/files/resolve.h"

#include "base/path.h"
#include "base/timer.h"

enum { MAX_LINKS = 40, MAX_QUESTIONS = 200 };

struct follow {
    struct op op;
    struct node node; // among the users of the archive API
    struct call *call;
    app_path_done *done;
    struct wire_out read;
    char *path, *question;
    char *rest; // from the first ".." on, which must wait until the links before it are followed
    struct blueprint *blueprint;
    bool app_is_up, has_runner;
    json_object *known; // by path: { type, size, link }, or null if it is absent
    int links;
};

char *app_path_in_sandbox(const struct mount *mount, const char *path) {
    return path_clean(mount->target, path_below(path, mount->path));
}

static struct follow *follow_of(const struct call *call) {
    return CONTAINER_OF(call->following, struct follow, op);
}

static struct follow *first_user(const struct call *call) {
    list_each (struct follow, follow, &call->gateway->archive_users)
        if (text_is(follow->call->app_id, call->app_id))
            return follow;
    return NULL;
}

static void advance(void *owner);

static void follow_free(struct op *op) {
    struct follow *follow = CONTAINER_OF(op, struct follow, op);
    bool had_turn = first_user(follow->call) == follow;
    list_remove(&follow->node);
    struct follow *next = had_turn ? first_user(follow->call) : NULL;
    if (next)
        timer_start(&next->call->step, 0, advance, next);
    blueprint_drop(follow->blueprint);
    json_object_put(follow->known);
    wire_free(&follow->read);
    free(follow->path);
    free(follow->question);
    free(follow->rest);
    free(follow);
}

static void fail(struct follow *follow, const struct error *err) {
    follow->done(follow->call, &(struct app_path){ .app_is_up = follow->app_is_up }, err);
}

// Heads for `path`, from a folder that has no link in it.
static void head_for(struct follow *follow, const char *folder, const char *path) {
    auto_free char *whole = xformat("%s/%s", path, follow->rest ? follow->rest : "");
    size_t leading = 0;
    for (size_t length; whole[leading] && (length = strcspn(whole + leading, "/")) <= 2 &&
                        strspn(whole + leading, ".") == length;)
        leading += length + (whole[leading + length] == '/');
    auto_free char *closed = xformat("%s/", whole + leading);
    const char *dots = strstr(closed, "/../");
    xreplace(&follow->rest, dots ? xstrdup(dots + 1) : NULL);
    if (dots)
        whole[leading + (size_t)(dots - closed)] = '\0';
    xreplace(&follow->path, path_clean(folder, whole));
}

// The part before a ".." has been followed, if there was one.
static bool goes_on(struct follow *follow) {
    if (!follow->rest)
        return false;
    head_for(follow, follow->path, ".");
    timer_start(&follow->call->step, 0, advance, follow);
    return true;
}

static void on_stat(void *owner, const struct archive_stat *stat, const struct error *err) {
    struct follow *follow = owner;
    json_object *facts = stat ? json_new_object() : NULL;
    if (stat) {
        json_set_int(facts, "type", stat->type);
        json_set_int(facts, "size", stat->size);
        json_set_text(facts, "link", stat->type == TAR_LINK ? stat->link_target : NULL);
    }
    json_object_object_add(follow->known, follow->question, facts); // as it is, even if not UTF-8
    if (err && err->kind != ERR_NOT_FOUND)
        fail(follow, err);
    else
        advance(follow);
}

// Each request holds the app's lock, so they go one at a time.
static void ask_engine(struct follow *follow) {
    struct call *call = follow->call;
    if (!follow->node.list)
        list_append(&call->gateway->archive_users, &follow->node);
    if (json_object_object_length(follow->known) > MAX_QUESTIONS)
        fail(follow, &(struct error){ ERR_INVALID, "the path is too deep, or has too many links" });
    else if (first_user(call) == follow)
        archive_stat(call->gateway->site->docker, &call->step, call->app_id, follow->question,
                     on_stat, follow);
}

enum walked { WALKED_TO_END, WALKED_TO_NOTHING, WALKED_TO_LINK, WALK_NEEDS_ANSWER };

// Goes down *path as far as is known. At a link, replaces *path with where that leads.
static enum walked walk(struct follow *follow, char **path) {
    for (size_t end = 0; (*path)[end];) {
        end += 1 + strcspn(*path + end + 1, "/");
        auto_free char *prefix = xstrndup(*path, end);
        json_object *facts;
        if (!json_object_object_get_ex(follow->known, prefix, &facts)) {
            xreplace(&follow->question, TAKE(prefix));
            return WALK_NEEDS_ANSWER;
        }
        if (json_get_text(facts, "link")) {
            auto_free char *joined = xformat("%s/%s", json_get_text(facts, "link"), *path + end);
            xreplace(path, path_clean("/", joined));
            return WALKED_TO_LINK;
        }
        if (!facts || ((*path)[end] && json_get_int(facts, "type") != TAR_DIRECTORY))
            return WALKED_TO_NOTHING;
    }
    return WALKED_TO_END;
}

static int refuse_mount(const struct follow *follow, const struct mount *mount, struct error *err) {
    return error_set(err, ERR_FORBIDDEN,
                     "%.300s is on the app's mount %.200s, which is withheld: %s", follow->path,
                     mount->path, mount->reason);
}

static int check_by_name(const struct follow *follow, struct error *err) {
    const struct mount *mount = mounts_at_path(&follow->blueprint->mounts, follow->path);
    if (mount && !mount->target)
        return refuse_mount(follow, mount, err);
    if (path_within_any(follow->path, WORDS("/proc", "/sys", "/dev")))
        return error_set(err, ERR_FORBIDDEN,
                         "%.300s is in /proc, /sys or /dev, which the file tools do not reach",
                         follow->path);
    if (mounts_is_secret_path(follow->path) && !follow->blueprint->spec.secrets)
        return error_set(err, ERR_FORBIDDEN,
                         "%.300s is among the app's secrets, which are withheld", follow->path);
    if (follow->links > MAX_LINKS)
        return error_set(err, ERR_INVALID, "%.300s: too many links", follow->path);
    return 0;
}

// A mount on /var/run/x really lies at /run/x, so each withheld mount's own path is followed too.
// Returns 1 if the Engine must be asked first.
static int check_by_place(struct follow *follow, struct error *err) {
    const struct mounts *mounts = &follow->blueprint->mounts;
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        // The archive API does not see a tmpfs.
        if (mount->target || text_is(mount->type, "tmpfs"))
            continue;
        auto_free char *place = xstrdup(mount->path);
        enum walked walked = WALKED_TO_LINK;
        for (int links = 0; walked == WALKED_TO_LINK && links <= MAX_LINKS; links++)
            walked = walk(follow, &place);
        if (walked == WALK_NEEDS_ANSWER)
            return 1;
        if (!text_is(place, mount->path) && path_within(follow->path, place))
            return refuse_mount(follow, mount, err);
    }
    return 0;
}

static void follow_link(struct follow *follow, const struct mount *mount, struct wire_view reply) {
    auto_free char *whole = app_path_in_sandbox(mount, follow->path);
    auto_free char *link = wire_text(reply, TAG_PATH);
    auto_free char *target = wire_text(reply, TAG_LINK);
    if (!path_within(link, mount->target) || !path_within(whole, link) || strlen(target) > 4096) {
        fail(follow, &(struct error){
                         ERR_UNAVAILABLE,
                         "the sandbox gave an answer that makes no sense; call sandbox_reset" });
        return;
    }
    auto_free char *directory = xformat("%s/%s/..", mount->path, path_below(link, mount->target));
    auto_free char *rest = xformat("%s/%s", target, path_below(whole, link));
    head_for(follow, directory, rest);
    follow->links++;
    advance(follow);
}

static void on_runner_answer(void *owner, const struct link_reply *reply, const struct error *err) {
    struct follow *follow = follow_of(owner);
    const struct mount *mount = mounts_at_path(&follow->blueprint->mounts, follow->path);
    if (err && err->kind != ERR_NOT_FOUND)
        fail(follow, err);
    else if (wire_has(reply->fields, TAG_LINK))
        follow_link(follow, mount, reply->fields);
    else if (!goes_on(follow))
        follow->done(follow->call,
                     &(struct app_path){ follow->path, mount, .exists = !err,
                                         .reply = &reply->fields, .app_is_up = follow->app_is_up },
                     NULL);
}

static void on_runner_ready(void *owner, const struct error *err) {
    struct call *call = owner;
    struct follow *follow = follow_of(call);
    if (err) {
        fail(follow, err);
        return;
    }
    if (follow->blueprint != call->session->blueprint) {
        blueprint_drop(follow->blueprint);
        follow->blueprint = blueprint_keep(call->session->blueprint);
        advance(follow);
        return;
    }
    const struct mount *mount = mounts_at_path(&follow->blueprint->mounts, follow->path);
    auto_free char *path = app_path_in_sandbox(mount, follow->path);
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_ROOT, mount->target);
    wire_put_text(&fields, TAG_PATH, path);
    wire_append(&fields, follow->read.data, follow->rest ? 0 : follow->read.length);
    call_ask(call, WIRE_READ, &fields, 10, on_runner_answer);
}

static void conclude(struct follow *follow, bool exists) {
    json_object *facts = json_get(follow->known, follow->path);
    follow->done(follow->call,
                 &(struct app_path){
                     follow->path, mounts_at_path(&follow->blueprint->mounts, follow->path), exists,
                     (enum tar_type)json_get_int(facts, "type"), json_get_int(facts, "size"), NULL,
                     follow->app_is_up, mounts_find_movable(&follow->blueprint->mounts) },
                 NULL);
}

static void advance(void *owner) {
    struct follow *follow = owner;
    struct error err;
    enum walked walked = WALKED_TO_LINK;
    for (; walked == WALKED_TO_LINK; follow->links += walked == WALKED_TO_LINK) {
        int checked = check_by_name(follow, &err);
        if (checked == 0 && follow->has_runner &&
            mounts_at_path(&follow->blueprint->mounts, follow->path)) {
            call_need_sandbox(follow->call, on_runner_ready);
            return;
        }
        if (checked < 0 || (checked = check_by_place(follow, &err)) < 0) {
            fail(follow, &err);
            return;
        }
        walked = checked ? WALK_NEEDS_ANSWER : walk(follow, &follow->path);
    }
    if (walked == WALK_NEEDS_ANSWER)
        ask_engine(follow);
    else if (!goes_on(follow))
        conclude(follow, walked == WALKED_TO_END);
}

static void on_gathered(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *err) {
    struct follow *follow = owner;
    follow->blueprint = blueprint_keep(blueprint);
    if (err)
        call_refuse(follow->call, ERR_UNAVAILABLE, "it is not known what may be read: %s",
                    err->text);
    else
        advance(follow);
}

// A job in a rescue container could swap a folder for a link between our look and the Engine's
// read. So while there is one, its runner does the reading, which no swap can mislead.
static void on_observed(void *owner, const struct observation *observation,
                        const struct error *err) {
    struct follow *follow = owner;
    struct call *call = follow->call;
    struct error gone;
    if (!err && !(observation->app &&
                  key_reaches(call->request.caller->key, container_name(observation->app)))) {
        match_not_found(json_get_text(call->arguments, "app"), &gone);
        err = &gone;
    }
    if (call_failed(call, err))
        return;
    follow->app_is_up = state_is_up(observation->seen.app);
    if (!follow->app_is_up && state_is_up(observation->seen.sandbox))
        call_use_session(call, ROLE_RESCUE);
    follow->has_runner = follow->app_is_up || call->session->role == ROLE_RESCUE;
    const char *directory =
        json_get_text_or(json_get(observation->app, "Config"), "WorkingDir", "/");
    head_for(follow, directory, follow->path);
    gather_start(call->gateway->site, &call->step, observation->app, call->session->role,
                 on_gathered, follow);
}

void app_path_follow(struct call *call, const char *path, const struct wire_out *read,
                     app_path_done *done) {
    struct follow *follow = xalloc(sizeof *follow);
    *follow = (struct follow){
        .call = call, .done = done, .path = xstrdup(path), .known = json_new_object()
    };
    op_begin(&follow->op, &call->following, follow_free);
    if (read)
        wire_append(&follow->read, read->data, read->length);
    if (!call->session)
        call_use_session(call, ROLE_SANDBOX);
    if (!session_is_ready(call->session) || *path != '/') {
        observe_start(call->gateway->site->docker, &call->step, call->app_id, ROLE_RESCUE,
                      on_observed, follow);
        return;
    }
    follow->app_is_up = follow->has_runner = true;
    follow->blueprint = blueprint_keep(call->session->blueprint);
    head_for(follow, "/", path);
    timer_start(&call->step, 0, advance, follow);
}
