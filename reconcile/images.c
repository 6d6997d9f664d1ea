#include "reconcile/images.h"

#include <string.h>

#include "base/log.h"
#include "base/path.h"
#include "base/timer.h"
#include "base/units.h"
#include "docker/config.h"
#include "docker/containers.h"
#include "docker/host.h"
#include "docker/registry_auth.h"
#include "docker/tar.h"
#include "reconcile/plan/embedded.h"
#include "reconcile/plan/vm.h"

static const double PROGRESS_EVERY = 5, LONGEST_FETCH = 3600, LONGEST_SILENCE = 600,
                    RETRY_AFTER = 60;
enum { MAX_LAYERS = 256, MAX_FAILURES = 64, KEPT_OUTPUT = 360 };

struct images {
    struct docker *docker;
    const struct policy *policy;
    struct list fetches;
    json_object *failures; // { text, cause, at } of the last fetch, by image
};

struct fetch {
    struct node node;
    struct images *images;
    char *name;
    enum image_kind kind;
    struct op *request;
    struct list waiters;
    double began, last_logged;
    json_object *layers; // bytes so far, by layer
    char *step, *last_line, *failure;
    struct buf output; // the end of that step's
};

static const char *const activities[] = { [IMAGE_PULLED] = "pulling image",
                                          [IMAGE_TOOLBOX] = "building the toolbox",
                                          [IMAGE_VM] = "building the VM image",
                                          [IMAGE_COMPOSE] = "building the compose image" };

struct images *images_new(struct docker *docker, const struct policy *policy) {
    struct images *images = xalloc(sizeof *images);
    *images = (struct images){ .docker = docker, .policy = policy, .failures = json_new_object() };
    return images;
}

static void fetch_free(struct fetch *fetch) {
    list_remove(&fetch->node);
    op_cancel(&fetch->request);
    json_object_put(fetch->layers);
    free(fetch->name);
    free(fetch->step);
    buf_free(&fetch->output);
    free(fetch->last_line);
    free(fetch->failure);
    free(fetch);
}

void images_free(struct images *images) {
    if (!images)
        return;
    list_each (struct fetch, fetch, &images->fetches)
        fetch_free(fetch);
    json_object_put(images->failures);
    free(images);
}

static int64_t downloaded(const struct fetch *fetch) {
    int64_t bytes = 0;
    json_each_member (member, fetch->layers)
        bytes += json_get_int(fetch->layers, json_member_key(member));
    return bytes;
}

static void log_progress(struct fetch *fetch) {
    if (fetch->last_logged > 0 && timer_now() - fetch->last_logged < PROGRESS_EVERY)
        return;
    fetch->last_logged = timer_now();
    int64_t bytes = downloaded(fetch);
    struct units_text size = units_format_size(bytes);
    log_info(activities[fetch->kind], "image", fetch->name, "downloaded", bytes ? size.text : NULL,
             "output", fetch->last_line);
}

// The builder wraps what a command wrote to stderr in these.
static char *without_colours(const char *text) {
    text += text_starts(text, "\033[91m") ? strlen("\033[91m") : 0;
    auto_free char *plain = xstrndup(text, strcspn(text, "\033"));
    return text_tidy(plain);
}

static void note_output(struct fetch *fetch, const char *line) {
    // The builder's own remarks would hide the output that explains a failure.
    if (strlen(line) < 4 || text_starts(line, "--->") || strstr(line, "intermediate container"))
        return;
    if (text_starts(line, "Step ")) {
        xreplace(&fetch->step, xstrndup(line, 100));
        buf_free(&fetch->output);
    } else {
        buf_join(&fetch->output, " | ", line);
    }
    if (fetch->output.length > KEPT_OUTPUT)
        buf_consume(&fetch->output, fetch->output.length - KEPT_OUTPUT);
    xreplace(&fetch->last_line, xstrndup(line, 200));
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
    auto_free char *lines = without_colours(json_get_text_or(message, "stream", ""));
    for (char *rest = lines, *line; (line = strsep(&rest, "\r\n"));)
        note_output(fetch, line);
    int64_t bytes = json_get_int(json_get(message, "progressDetail"), "current");
    if (text_is(json_get_text(message, "status"), "Downloading") && bytes > 0 &&
        bytes < INT64_MAX / 1024 && json_object_object_length(fetch->layers) < MAX_LAYERS)
        json_set_int(fetch->layers, json_get_text_or(message, "id", ""), bytes);
    log_progress(fetch);
}

static void remember_outcome(const struct fetch *fetch, const char *cause,
                             const struct error *err) {
    json_object *failures = fetch->images->failures;
    json_object_object_del(failures, fetch->name);
    if (!err || err->kind == ERR_DISCONNECTED)
        return;
    if (json_object_object_length(failures) == MAX_FAILURES)
        json_object_object_del(failures, json_member_key(json_first_member(failures)));
    json_object *failure = json_set_object(failures, fetch->name);
    json_set_text(failure, "text", err->text);
    json_set_text(failure, "cause", cause);
    json_set_number(failure, "at", timer_now());
}

static void explain_failure(const struct fetch *fetch, const char *cause, struct error *err) {
    bool is_toolbox = fetch->kind == IMAGE_TOOLBOX;
    if (fetch->kind == IMAGE_PULLED)
        error_format(
            err, ERR_UNAVAILABLE,
            "image %s is missing and cannot be pulled: %.400s. Correct sandbox.image or --image, "
            "or pull it yourself; logins are read from $DOCKER_CONFIG/config.json",
            fetch->name, cause);
    else if (fetch->kind == IMAGE_COMPOSE)
        error_format(err, ERR_UNAVAILABLE,
                     "the image that holds compose cannot be built: %.220s (last output: %s). "
                     "--compose-base names another registry, and --compose-image any image with "
                     "docker-compose",
                     cause, fetch->output.length ? fetch->output.data : "none");
    else
        error_format(err, ERR_UNAVAILABLE,
                     "the %s cannot be built: %.220s (in \"%s\"; last output: %s). %s names "
                     "another registry, "
                     "--build-network another network, and HTTPS_PROXY a proxy",
                     is_toolbox ? "toolbox" : "VM image", cause,
                     fetch->step ? fetch->step : "no step",
                     fetch->output.length ? fetch->output.data : "none",
                     is_toolbox ? "To do without the build, set --image or the label sandbox.image "
                                  "to any image with a shell. --toolbox-base"
                                : "--vm-base");
}

static void on_fetched(void *owner, const struct docker_reply *reply, const struct error *failure) {
    struct fetch *fetch = owner;
    const char *cause = fetch->failure ? fetch->failure : failure ? failure->text : NULL;
    struct error err;
    if (!cause)
        log_info("image ready", "image", fetch->name, "took",
                 units_format_duration(timer_now() - fetch->began).text);
    else
        explain_failure(fetch, cause, &err);
    if (failure && failure->kind == ERR_DISCONNECTED)
        err.kind = ERR_DISCONNECTED;
    remember_outcome(fetch, cause, cause ? &err : NULL);
    list_remove(&fetch->node);
    waiters_wake(&fetch->waiters, cause ? &err : NULL);
    fetch_free(fetch);
}

static struct fetch *find_fetch(const struct images *images, const char *name) {
    list_each (struct fetch, fetch, &images->fetches)
        if (text_is(fetch->name, name))
            return fetch;
    return NULL;
}

static void join_or_start(struct images *images, struct op **slot, const struct image *image,
                          struct docker_request request, op_done *done, void *owner) {
    struct fetch *fetch = find_fetch(images, image->name);
    if (!fetch) {
        fetch = xalloc(sizeof *fetch);
        *fetch = (struct fetch){ .images = images,
                                 .name = xstrdup(image->name),
                                 .kind = image->kind,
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

static void pull(struct images *images, struct op **slot, const struct image *image, op_done *done,
                 void *owner) {
    const char *name = image->name;
    auto_free char *escaped = text_url_escape(name);
    // With no tag at all, the Engine would pull every one.
    auto_free char *path = xformat("/images/create?fromImage=%s%s", escaped,
                                   strchr(path_name(name), ':') ? "" : "&tag=latest");
    auto_free char *login = registry_auth_header(name, false);
    join_or_start(images, slot, image, (struct docker_request){ .path = path, .header = login },
                  done, owner);
}

static void add_parameter(struct buf *path, const char *key, const char *value) {
    auto_free char *escaped = text_url_escape(value);
    buf_format(path, "&%s=%s", key, escaped);
}

static void build(struct images *images, struct op **slot, const struct image *image, bool afresh,
                  op_done *done, void *owner) {
    const struct policy *policy = images->policy;
    bool is_vm = image->kind == IMAGE_VM;
    bool is_compose = image->kind == IMAGE_COMPOSE;
    const char *base = is_vm        ? policy->vm_base
                       : is_compose ? policy->compose_base
                                    : policy->toolbox_base;
    auto_free char *dockerfile = is_vm        ? vm_dockerfile(image->guest)
                                 : is_compose ? xstrndup(embedded_compose, embedded_compose_size)
                                              : xstrndup(embedded_toolbox, embedded_toolbox_size);
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "BASE", base);
    docker_config_add_proxies(arguments, docker_get_host(images->docker)->name);
    auto_buf path = { 0 };
    buf_format(&path, "/build?forcerm=1&nocache=%d", afresh);
    add_parameter(&path, "t", image->name);
    add_parameter(&path, "buildargs", json_line(arguments));
    if (policy->build_network)
        add_parameter(&path, "networkmode", policy->build_network);

    auto_buf context = { 0 };
    tar_add(&context, &(struct tar_entry){ "Dockerfile", TAR_FILE, 0644, 0, 0, strlen(dockerfile) },
            dockerfile);
    tar_finish(&context);
    auto_free char *login = registry_auth_header(base, true);
    join_or_start(images, slot, image,
                  (struct docker_request){ .path = path.data, .tar = &context, .header = login },
                  done, owner);
}

void images_fetch(struct images *images, struct op **slot, const struct image *image, bool afresh,
                  op_done *done, void *owner) {
    if (image->kind == IMAGE_PULLED)
        pull(images, slot, image, done, owner);
    else
        build(images, slot, image, afresh, done, owner);
}

void images_begin(struct images *images, const struct image *image) {
    json_object *failure = json_get(images->failures, image->name);
    struct op *waiting = NULL;
    if (failure && timer_now() - json_get_number(failure, "at") < RETRY_AFTER)
        return;
    images_fetch(images, &waiting, image, false, NULL, NULL);
    op_cancel(&waiting);
}

char *images_progress(const struct images *images, const char *name) {
    const struct fetch *fetch = find_fetch(images, name);
    if (!fetch)
        return NULL;
    struct buf text = { 0 };
    buf_format(&text, "%s %s, for %.0f s so far",
               fetch->kind == IMAGE_PULLED ? "pulling" : activities[fetch->kind], name,
               timer_now() - fetch->began);
    if (downloaded(fetch))
        buf_format(&text, "; %s downloaded", units_format_size(downloaded(fetch)).text);
    if (fetch->last_line)
        buf_format(&text, ": %s", fetch->last_line);
    return buf_take(&text);
}

const char *images_failure(const struct images *images, const char *name) {
    return json_get_text(json_get(images->failures, name), "text");
}

const char *images_cause(const struct images *images, const char *name) {
    return json_get_text(json_get(images->failures, name), "cause");
}
