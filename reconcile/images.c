#include "reconcile/images.h"

#include <string.h>

#include "base/log.h"
#include "base/path.h"
#include "base/timer.h"
#include "base/units.h"
#include "docker/containers.h"
#include "docker/registry_auth.h"
#include "docker/tar.h"
#include "reconcile/plan/embedded.h"

static const double PROGRESS_EVERY = 5, LONGEST_FETCH = 3600, LONGEST_SILENCE = 600;
enum { MAX_LAYERS = 256 };

struct images {
    struct docker *docker;
    const struct policy *policy;
    struct list fetches;
};

struct fetch {
    struct node node;
    char *name;
    bool is_build;
    struct op *request;
    struct list waiters;
    double began, last_logged;
    json_object *layers; // bytes so far, by layer
    char *last_line, *failure;
};

struct images *images_new(struct docker *docker, const struct policy *policy) {
    struct images *images = xalloc(sizeof *images);
    *images = (struct images){ .docker = docker, .policy = policy };
    return images;
}

static void fetch_free(struct fetch *fetch) {
    list_remove(&fetch->node);
    op_cancel(&fetch->request);
    json_object_put(fetch->layers);
    free(fetch->name);
    free(fetch->last_line);
    free(fetch->failure);
    free(fetch);
}

void images_free(struct images *images) {
    if (!images)
        return;
    list_each (struct fetch, fetch, &images->fetches)
        fetch_free(fetch);
    free(images);
}

static void log_progress(struct fetch *fetch) {
    if (fetch->last_logged > 0 && timer_now() - fetch->last_logged < PROGRESS_EVERY)
        return;
    fetch->last_logged = timer_now();
    int64_t bytes = 0;
    json_each_member (member, fetch->layers)
        bytes += json_get_int(fetch->layers, json_member_key(member));
    struct units_text size = units_format_size(bytes);
    log_info(fetch->is_build ? "building the toolbox" : "pulling image", "image", fetch->name,
             "downloaded", bytes ? size.text : NULL, "output", fetch->last_line);
}

// The builder wraps what a command wrote to stderr in these.
static char *without_colours(const char *text) {
    text += text_starts(text, "\033[91m") ? strlen("\033[91m") : 0;
    auto_free char *plain = xstrndup(text, strcspn(text, "\033"));
    return text_tidy(plain);
}

static void on_message(void *owner, json_object *message) {
    struct fetch *fetch = owner;
    const char *failure = json_get_text(json_get(message, "errorDetail"), "message");
    failure = failure ? failure : json_get_text(message, "error");
    if (failure) {
        xreplace(&fetch->failure,
                 xstrdup(text_starts(failure, "The command ") ? "a command of its Dockerfile failed"
                                                              : failure));
        return;
    }
    auto_free char *line = without_colours(json_get_text_or(message, "stream", ""));
    // The builder's own remarks would hide the output that explains a failure.
    if (strlen(line) > 8 && !text_starts(line, "--->") && !strstr(line, "intermediate container"))
        xreplace(&fetch->last_line, xstrndup(line, 200));
    int64_t bytes = json_get_int(json_get(message, "progressDetail"), "current");
    if (text_is(json_get_text(message, "status"), "Downloading") && bytes > 0 &&
        bytes < INT64_MAX / 1024 && json_object_object_length(fetch->layers) < MAX_LAYERS)
        json_set_int(fetch->layers, json_get_text_or(message, "id", ""), bytes);
    log_progress(fetch);
}

static void on_fetched(void *owner, const struct docker_reply *reply, const struct error *failure) {
    struct fetch *fetch = owner;
    const char *cause = fetch->failure ? fetch->failure : failure ? failure->text : NULL;
    struct error err;
    if (!cause)
        log_info("image ready", "image", fetch->name, "took",
                 units_format_duration(timer_now() - fetch->began).text);
    else if (fetch->is_build)
        error_format(
            &err, ERR_UNAVAILABLE,
            "the toolbox cannot be built: %.400s (last output: %s). The build needs a registry and "
            "a package mirror; without them, set --image or the label sandbox.image",
            cause, fetch->last_line ? fetch->last_line : "none");
    else
        error_format(
            &err, ERR_UNAVAILABLE,
            "image %s is missing and cannot be pulled: %.400s. Correct sandbox.image or --image, "
            "or pull it yourself; logins are read from $DOCKER_CONFIG/config.json",
            fetch->name, cause);
    if (failure && failure->kind == ERR_DISCONNECTED)
        err.kind = ERR_DISCONNECTED;
    list_remove(&fetch->node);
    waiters_wake(&fetch->waiters, cause ? &err : NULL);
    fetch_free(fetch);
}

static void join_or_start(struct images *images, struct op **slot, const char *name,
                          struct docker_request request, op_done *done, void *owner) {
    struct fetch *fetch = NULL;
    list_each (struct fetch, running, &images->fetches)
        if (text_is(running->name, name))
            fetch = running;
    if (!fetch) {
        fetch = xalloc(sizeof *fetch);
        *fetch = (struct fetch){ .name = xstrdup(name),
                                 .is_build = request.tar,
                                 .began = timer_now(),
                                 .layers = json_new_object() };
        list_append(&images->fetches, &fetch->node);
        request.method = "POST";
        request.timeout = LONGEST_FETCH;
        request.idle_timeout = LONGEST_SILENCE;
        request.each = on_message;
        request.done = on_fetched;
        request.owner = fetch;
        docker_call(images->docker, &fetch->request, &request);
    }
    waiters_join(&fetch->waiters, slot, done, owner);
}

void images_pull(struct images *images, struct op **slot, const char *name, op_done *done,
                 void *owner) {
    auto_free char *escaped = text_url_escape(name);
    // With no tag at all, the Engine would pull every one.
    auto_free char *path = xformat("/images/create?fromImage=%s%s", escaped,
                                   strchr(path_name(name), ':') ? "" : "&tag=latest");
    auto_free char *login = registry_auth_header(name, false);
    join_or_start(images, slot, name, (struct docker_request){ .path = path, .header = login },
                  done, owner);
}

static void add_parameter(struct buf *path, const char *key, const char *value) {
    auto_free char *escaped = text_url_escape(value);
    buf_format(path, "&%s=%s", key, escaped);
}

void images_build_toolbox(struct images *images, struct op **slot, bool afresh, op_done *done,
                          void *owner) {
    const struct policy *policy = images->policy;
    auto_free char *name = policy_toolbox_name(policy);
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "BASE", policy->toolbox_base);
    auto_buf path = { 0 };
    buf_format(&path, "/build?forcerm=1&nocache=%d", afresh);
    add_parameter(&path, "t", name);
    add_parameter(&path, "buildargs", json_line(arguments));
    if (policy->build_network)
        add_parameter(&path, "networkmode", policy->build_network);

    auto_buf context = { 0 };
    tar_add(&context,
            &(struct tar_entry){ "Dockerfile", TAR_FILE, 0644, 0, 0, embedded_toolbox_size },
            embedded_toolbox);
    tar_finish(&context);
    auto_free char *login = registry_auth_header(policy->toolbox_base, true);
    join_or_start(images, slot, name,
                  (struct docker_request){ .path = path.data, .tar = &context, .header = login },
                  done, owner);
}

struct ensure {
    struct op op;
    struct op *step;
    struct images *images;
    char *name;
    bool is_toolbox;
    op_done *done;
    void *owner;
};

static void ensure_free(struct op *op) {
    struct ensure *ensure = CONTAINER_OF(op, struct ensure, op);
    op_cancel(&ensure->step);
    free(ensure->name);
    free(ensure);
}

static void ensure_end(void *owner, const struct error *err) {
    struct ensure *ensure = owner;
    op_end(&ensure->op);
    ensure->done(ensure->owner, err);
    op_free(&ensure->op);
}

static void on_inspected(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct ensure *ensure = owner;
    if (!err || err->kind != ERR_NOT_FOUND)
        ensure_end(ensure, err);
    else if (ensure->is_toolbox)
        images_build_toolbox(ensure->images, &ensure->step, false, ensure_end, ensure);
    else
        images_pull(ensure->images, &ensure->step, ensure->name, ensure_end, ensure);
}

void images_ensure(struct images *images, struct op **slot, const char *name, bool is_toolbox,
                   op_done *done, void *owner) {
    struct ensure *ensure = xalloc(sizeof *ensure);
    *ensure = (struct ensure){ .images = images,
                               .name = xstrdup(name),
                               .is_toolbox = is_toolbox,
                               .done = done,
                               .owner = owner };
    op_begin(&ensure->op, slot, ensure_free);
    docker_inspect_image(images->docker, &ensure->step, name, on_inspected, ensure);
}
