// Requests and events between a writer and the model, each delayed, and some lost.
#include <string.h>

#include "base/text.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "docker/host.h"
#include "tests/simulation/world.h"

// It goes on when it is cancelled, as a request that has been sent does.
struct request {
    struct op op;
    struct node node; // among the event streams
    struct docker_request asked;
    char *path, *served;
    bool expects_address;
    struct container *starting;
    json_object *answer;
    struct error err;
};

static struct list streams;

static void request_free(struct request *request) {
    list_remove(&request->node);
    json_object_put(request->answer);
    free(request->path);
    free(request->served);
    free(request);
}

static void on_cancel(struct op *op) {
    struct request *request = CONTAINER_OF(op, struct request, op);
    if (request->node.list)
        request_free(request);
}

static void deliver(void *owner) {
    struct request *request = owner;
    const struct docker_request *asked = &request->asked;
    json_each (item, asked->each && !request->err.kind ? request->answer : NULL)
        if (request->op.slot)
            asked->each(asked->owner, item);
    if (request->op.slot) {
        op_end(&request->op);
        asked->done(asked->owner,
                    &(struct docker_reply){ request->err.kind ? NULL : request->answer },
                    request->err.kind ? &request->err : NULL);
    }
    request_free(request);
}

static void answer(struct request *request, enum error_kind kind) {
    error_format(&request->err, dice_chance(world.request_faults) ? ERR_DISCONNECTED : kind,
                 "modelled");
    clock_after(dice_between(0.0002, 0.02), deliver, request);
}

static void finish_start(void *owner) {
    struct request *request = owner;
    struct container *sandbox = request->starting;
    bool is_good = sandbox->state == STATE_CREATED || sandbox->state == STATE_EXITED;
    sandbox->is_starting = false;
    if (is_good)
        engine_run(sandbox);
    answer(request, is_good ? ERR_NONE : ERR_CONFLICT);
}

static void start(struct request *request, struct container *sandbox) {
    if (sandbox->is_starting || state_is_up(sandbox->state)) {
        answer(request, ERR_NONE);
    } else if (!state_is_up(sandbox->app->state) || !sandbox->has_runner) {
        answer(request, dice_chance(0.5) ? ERR_CONFLICT : ERR_UNAVAILABLE);
    } else {
        sandbox->is_starting = true;
        sandbox->joined = sandbox->app->started;
        request->starting = sandbox;
        if (world.stamps_late)
            clock_after(dice_between(0.02, 0.2), finish_start, request);
        else
            finish_start(request);
    }
}

static void write_to(struct request *request, struct container *container, const char *action) {
    if (!container->app) {
        world.violation = "it wrote to an app";
        answer(request, ERR_NONE);
    } else if (container->state == STATE_REMOVING ||
               (text_is(action, "/kill") && !state_is_up(container->state))) {
        answer(request, ERR_CONFLICT);
    } else if (container->is_debugger && state_is_up(container->state) &&
               (text_is(action, "/kill") || *action == '?')) {
        // Only after a stop has failed may it be removed by force.
        world.violation =
            text_is(action, "/kill") ? "it killed a debugger outright" : world.violation;
        engine_remove(container);
        answer(request, ERR_NONE);
    } else if (text_is(action, "/start")) {
        start(request, container);
    } else {
        if (text_is(action, "/kill") || text_starts(action, "/stop"))
            engine_halt(container, STATE_EXITED);
        else if (*action == '?')
            engine_remove(container);
        else if (!state_is_up(container->state))
            container->expects_address = request->expects_address;
        container->has_runner = true;
        answer(request, ERR_NONE);
    }
}

static void serve_container(struct request *request) {
    const char *rest = request->path + strlen("/containers/"), *action = rest + strcspn(rest, "/?");
    auto_free char *name = xstrndup(rest, (size_t)(action - rest));
    struct container *container = engine_find(name);
    if (!container) {
        answer(request, ERR_NOT_FOUND);
    } else if (request->asked.method) {
        write_to(request, container, action);
    } else {
        request->answer = engine_describe(container, false);
        answer(request, ERR_NONE);
    }
}

static void create(struct request *request) {
    const char *name = strchr(request->path, '=') + 1;
    struct container *app = NULL;
    for (size_t i = 0; i < world.count; i++)
        if (text_is(request->served, world.containers[i].id))
            app = &world.containers[i];
    if (!world.has_image)
        answer(request, ERR_NOT_FOUND);
    else
        answer(request, !engine_find(name) && engine_add(name, app) ? ERR_NONE : ERR_CONFLICT);
}

static void list(struct request *request) {
    request->answer = json_new_array();
    for (size_t i = 0; i < world.count; i++)
        if (world.containers[i].state != STATE_ABSENT)
            json_push(request->answer, engine_describe(&world.containers[i], true));
    answer(request, ERR_NONE);
}

static void arrive(void *owner) {
    struct request *request = owner;
    const char *path = request->path;
    world.writes += request->asked.method != NULL;
    if (!request->op.slot && text_starts(path, "/events")) {
        request_free(request);
    } else if (dice_chance(world.request_faults)) {
        answer(request, ERR_UNAVAILABLE);
    } else if (text_starts(path, "/events")) {
        list_append(&streams, &request->node);
        request->asked.opened(request->asked.owner);
    } else if (text_starts(path, "/images/")) {
        world.has_image |= request->asked.method != NULL;
        answer(request, world.has_image ? ERR_NONE : ERR_NOT_FOUND);
    } else if (text_starts(path, "/containers/json")) {
        list(request);
    } else if (text_starts(path, "/containers/create")) {
        create(request);
    } else {
        serve_container(request);
    }
}

void docker_call(struct docker *docker, struct op **slot, const struct docker_request *asked) {
    struct request *request = xalloc(sizeof *request);
    op_begin(&request->op, slot, on_cancel);
    request->asked = *asked;
    request->path = xstrdup(asked->path);
    request->served = xstrdup(json_get_text(container_labels(asked->json), LABEL_APP));
    request->expects_address = asked->tar && asked->tar->length;
    clock_after(dice_between(0.0002, dice_chance(0.1) ? 0.2 : 0.01), arrive, request);
}

static void broadcast(void *owner) {
    auto_json *event = owner;
    list_each (struct request, stream, &streams)
        if (!dice_chance(world.event_faults))
            stream->asked.each(stream->asked.owner, event);
}

void client_announce(const struct container *container, const char *action) {
    json_object *event = json_new_object(), *actor = json_set_object(event, "Actor");
    auto_json *listed = engine_describe(container, true);
    json_set_text(event, "Action", action);
    json_set_text(actor, "ID", container->id);
    json_set_text(container_labels(listed), "name", container->name);
    json_set_shared(actor, "Attributes", container_labels(listed));
    if (dice_chance(world.event_faults))
        clock_after(dice_between(0, 3), broadcast, json_object_get(event));
    clock_after(dice_between(0, dice_chance(world.event_faults) ? 3 : 0.005), broadcast, event);
}

void client_cut_streams(void) {
    list_each (struct request, stream, &streams) {
        list_remove(&stream->node);
        answer(stream, ERR_DISCONNECTED);
    }
}

static struct list connecting;

static void let_all_connect(void *unused) {
    waiters_wake(&connecting, NULL);
}

void docker_connect(struct docker *docker, struct op **slot, op_done *done, void *owner) {
    waiters_join(&connecting, slot, done, owner);
    clock_after(0.001, let_all_connect, NULL);
}

int64_t docker_time(const struct docker *docker) {
    return clock_time() / NANOSECONDS * NANOSECONDS;
}

const struct docker_host *docker_get_host(const struct docker *docker) {
    static const struct docker_host host;
    return &host;
}

json_object *docker_info(const struct docker *docker) {
    return NULL;
}

const char *docker_last_error(const struct docker *docker) {
    return NULL;
}

void docker_forget_version(struct docker *docker) {
}
