#include "gateway/chores/chore.h"

#include <stdio.h>

#include "base/crypto.h"
#include "base/text.h"
#include "base/timer.h"
#include "common/wire/paths.h"
#include "common/wire/problem.h"
#include "docker/containers.h"
#include "docker/exec.h"
#include "docker/inspect.h"
#include "gateway/api/errors.h"
#include "reconcile/payload.h"
#include "reconcile/plan/blueprint.h"
#include "reconcile/plan/identity.h"
#include "reconcile/plan/platform.h"

enum { MEMORY = 512 << 20, PIDS = 256, MAX_LOOKS = 200 };
static const double START_SECONDS = 60, LOOK_AGAIN = 0.025;

// The removal of a container, which goes on when nobody waits for it.
struct removal {
    struct node node;
    struct chores *chores;
    char *name;
    struct op *step;
    struct list waiting;
    int looks;
};

static void removal_free(struct removal *removal) {
    list_remove(&removal->node);
    op_cancel(&removal->step);
    free(removal->name);
    free(removal);
}

static void remove_now(void *owner);

// The Engine may be removing it already.
static void on_removed(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct removal *removal = owner;
    if (err && err->kind == ERR_CONFLICT && ++removal->looks < MAX_LOOKS) {
        timer_start(&removal->step, LOOK_AGAIN, remove_now, removal);
        return;
    }
    struct chores *chores = removal->chores;
    chores->is_swept &= !err || err->kind == ERR_NOT_FOUND;
    list_remove(&removal->node);
    waiters_wake(&removal->waiting, NULL);
    removal_free(removal);
    if (!chores->removals.count && !chores->sweep)
        waiters_wake(&chores->waiting, NULL);
}

static void remove_now(void *owner) {
    struct removal *removal = owner;
    docker_remove(removal->chores->site->docker, &removal->step, removal->name, true, on_removed,
                  removal);
}

static struct removal *removal_start(struct chores *chores, const char *name) {
    struct removal *removal = xalloc(sizeof *removal);
    *removal = (struct removal){ .chores = chores, .name = xstrdup(name) };
    list_append(&chores->removals, &removal->node);
    remove_now(removal);
    return removal;
}

static void on_listed(void *owner, json_object *container) {
    struct chores *chores = owner;
    const char *label = json_get_text(container_labels(container), LABEL_CHORE);
    if (container_is_chore(container) && text_starts(label, chores->owner) &&
        !text_ends(label, chores->run))
        removal_start(chores, container_id(container));
}

static void on_swept(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct chores *chores = owner;
    chores->is_swept = !err;
    if (err || !chores->removals.count)
        waiters_wake(&chores->waiting, err);
}

void chores_close(struct chores *chores) {
    op_cancel(&chores->sweep);
    list_each (struct removal, removal, &chores->removals)
        removal_free(removal);
}

struct chore {
    struct op op;
    struct chores *chores;
    json_object *body;
    char name[sizeof CHORE_PREFIX + SHORT_ID_LENGTH];
    struct op *step, *stream, *deadline;
    enum { CHORE_NEW, CHORE_STARTING, CHORE_RUNNING, CHORE_BROKEN } state;
    bool may_exist;
    struct error failure;
    struct wire_out request; // until it has been sent
    double seconds;
    chore_done *done;
    void (*progress)(void *owner, int64_t bytes);
    op_done *finished;
    void *owner;
};

static void chore_free(struct op *op) {
    struct chore *chore = CONTAINER_OF(op, struct chore, op);
    op_cancel(&chore->step);
    op_cancel(&chore->stream);
    op_cancel(&chore->deadline);
    if (chore->may_exist)
        removal_start(chore->chores, chore->name);
    json_object_put(chore->body);
    wire_free(&chore->request);
    free(chore);
}

static void answer(struct chore *chore, struct wire_view reply, const struct error *err) {
    op_cancel(&chore->deadline);
    op_hold(&chore->op);
    if (chore->done)
        TAKE(chore->done)(chore->owner, reply, err);
    op_release(&chore->op);
}

static void give_failure(void *owner) {
    struct chore *chore = owner;
    answer(chore, (struct wire_view){ 0 }, &chore->failure);
}

static bool has_broken(struct chore *chore, const struct error *err) {
    if (!err)
        return false;
    chore->failure = *err;
    chore->state = CHORE_BROKEN;
    op_cancel(&chore->step);
    op_cancel(&chore->stream);
    give_failure(chore);
    return true;
}

static void on_late(void *owner) {
    has_broken(owner, &(struct error){ ERR_UNAVAILABLE, "the helper container took too long" });
}

static void read_problem(struct wire_view fields, struct error *err) {
    struct problem problem;
    problem_read(&problem, fields);
    for (char *at; (at = strstr(problem.text, PATH_SCOUTED));)
        memmove(at, at + strlen(PATH_SCOUTED), strlen(at + strlen(PATH_SCOUTED)) + 1);
    problem_as_error(&problem, err);
}

static void on_received(void *owner, struct buf *output) {
    struct chore *chore = owner;
    struct wire_frame frame;
    struct error err;
    long size;
    while ((size = wire_read_frame(output->data, output->length, WIRE_MAX_REPLY, &frame)) > 0 &&
           frame.type == WIRE_PROGRESS) {
        if (chore->progress && chore->done)
            chore->progress(chore->owner, wire_number(frame.fields, TAG_SIZE));
        buf_consume(output, (size_t)size);
    }
    if (size < 0)
        has_broken(chore, &(struct error){ ERR_TOO_LARGE, "the helper container said too much" });
    if (size <= 0)
        return;
    struct buf whole = *output; // which the frame points into, and the answer may outlast
    *output = (struct buf){ 0 };
    if (frame.type == WIRE_ERROR)
        read_problem(frame.fields, &err);
    answer(chore, frame.type == WIRE_ERROR ? (struct wire_view){ 0 } : frame.fields,
           frame.type == WIRE_ERROR ? &err : NULL);
    buf_free(&whole);
}

static void send_request(struct chore *chore) {
    docker_exec_send(chore->stream, chore->request.data, chore->request.length);
    wire_free(&chore->request);
    timer_start(&chore->deadline, chore->seconds, on_late, chore);
}

static void on_started(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct chore *chore = owner;
    if (has_broken(chore, err))
        return;
    chore->state = CHORE_RUNNING;
    send_request(chore);
}

static void on_attached(void *owner) {
    struct chore *chore = owner;
    docker_start(chore->chores->site->docker, &chore->step, chore->name, on_started, chore);
}

// A start that fails closes the stream too, and has the better account.
static void on_closed(void *owner, const struct error *err) {
    struct chore *chore = owner;
    if (!chore->step)
        has_broken(chore, err);
}

static void on_put(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct chore *chore = owner;
    if (!has_broken(chore, err))
        docker_attach_start(chore->chores->site->docker, &chore->stream,
                            &(struct docker_exec_request){ chore->name, NULL, on_attached,
                                                           on_received, on_closed, chore });
}

static void on_created(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct chore *chore = owner;
    if (has_broken(chore, err))
        return;
    auto_buf tar = { 0 };
    payload_write_runner(&tar);
    docker_put_archive(chore->chores->site->docker, &chore->step, chore->name, &tar, on_put, chore);
}

static void create(void *owner, const struct error *err) {
    struct chore *chore = owner;
    if (has_broken(chore, err))
        return;
    chore->may_exist = true;
    docker_create(chore->chores->site->docker, &chore->step, chore->name, chore->body, on_created,
                  chore);
}

// An earlier gateway's chore may still be at work on the same files.
static void begin(void *owner) {
    struct chore *chore = owner;
    struct chores *chores = chore->chores;
    timer_start(&chore->deadline, START_SECONDS, on_late, chore);
    if (chores->is_swept && !chores->waiting.count) {
        create(chore, NULL);
        return;
    }
    waiters_join(&chores->waiting, &chore->step, create, chore);
    if (!chores->is_swept && !chores->sweep)
        docker_list(chores->site->docker, &chores->sweep, 0, on_listed, on_swept, chores);
}

json_object *chore_add_mount(json_object *mounts, const char *type, const char *source,
                             const char *target, bool read_only) {
    json_object *mount = blueprint_add_mount(mounts, type, source, target, read_only);
    if (text_is(type, "volume"))
        json_set_bool(json_set_object(mount, "VolumeOptions"), "NoCopy", true);
    return mount;
}

void chore_add_bind(json_object *mounts, const char *path, bool read_only) {
    auto_free char *target = xformat(PATH_SCOUTED "%s", path);
    json_each (mount, mounts)
        if (text_is(json_get_text(mount, "Target"), target))
            return;
    json_set_bool(
        json_set_object(chore_add_mount(mounts, "bind", path, target, read_only), "BindOptions"),
        "NonRecursive", true);
}

// It must see the owners of files as the host does, whatever confines the apps.
static void set_host_config(json_object *host, const struct chores *chores,
                            const struct chore_request *request) {
    json_set_shared(host, "Mounts", request->mounts);
    json_set_text(host, "NetworkMode", "none");
    json_set_text(host, "UsernsMode", "host");
    json_set_int(host, "Memory", MEMORY);
    json_set_int(host, "PidsLimit", PIDS);
    json_set_bool(host, "AutoRemove", true);
    json_set_bool(host, "Init", false);
    json_set_text(json_set_object(host, "LogConfig"), "Type", "none");
    if (platform_has(docker_info(chores->site->docker), "selinux"))
        json_set_words(host, "SecurityOpt", WORDS("label=disable"));
    json_copy_members(host, request->settings);
}

static json_object *write_body(const struct chores *chores, const struct chore_request *request) {
    json_object *body = json_new_object(), *labels = json_set_object(body, "Labels");
    json_set_text(body, "Image", request->image);
    json_set_words(body, "Entrypoint", WORDS(PATH_RUNNER, "chore"));
    json_set_text(body, "User", "0:0");
    json_set_text(body, "WorkingDir", "/");
    json_set_words(json_set_object(body, "Healthcheck"), "Test", WORDS("NONE"));
    for (const char *const *name = WORDS("OpenStdin", "StdinOnce", "AttachStdin"); *name; name++)
        json_set_bool(body, *name, true);
    json_set_format(labels, LABEL_CHORE, "%s %s", chores->owner, chores->run);
    json_set_text(labels, LABEL_PAUSES, request->pauses ? request->pauses : "");
    labels_set_unmanaged(labels);
    set_host_config(json_set_object(body, "HostConfig"), chores, request);
    return body;
}

void chore_open(struct chores *chores, struct op **slot, const struct chore_request *request) {
    struct chore *chore = xalloc(sizeof *chore);
    if (!*chores->run)
        crypto_random_hex(chores->run, sizeof chores->run);
    *chore = (struct chore){ .chores = chores,
                             .body = write_body(chores, request),
                             .name = CHORE_PREFIX,
                             .progress = request->progress };
    crypto_random_hex(chore->name + strlen(CHORE_PREFIX), SHORT_ID_LENGTH + 1);
    op_begin(&chore->op, slot, chore_free);
}

void chore_ask(struct op *op, enum wire_type type, const struct wire_out *fields, double seconds,
               chore_done *done, void *owner) {
    struct chore *chore = OP_AS(struct chore, op, chore_free);
    chore->done = done;
    chore->owner = owner;
    chore->seconds = seconds;
    if (chore->state == CHORE_BROKEN) {
        timer_start(&chore->deadline, 0, give_failure, chore);
        return;
    }
    wire_put_frame(&chore->request, 1, type, wire_written(fields));
    if (chore->state == CHORE_RUNNING) {
        send_request(chore);
    } else {
        chore->state = CHORE_STARTING;
        timer_start(&chore->step, 0, begin, chore);
    }
}

const char *chore_name(struct op *op) {
    return OP_AS(struct chore, op, chore_free)->name;
}

static void on_gone(void *owner, const struct error *unused) {
    struct chore *chore = owner;
    op_end(&chore->op);
    chore->finished(chore->owner, NULL);
    op_free(&chore->op);
}

void chore_finish(struct op *op, op_done *done, void *owner) {
    struct chore *chore = OP_AS(struct chore, op, chore_free);
    chore->finished = done;
    chore->owner = owner;
    chore->may_exist = false;
    op_cancel(&chore->stream);
    op_cancel(&chore->deadline);
    waiters_join(&removal_start(chore->chores, chore->name)->waiting, &chore->step, on_gone, chore);
}
