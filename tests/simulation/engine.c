// The model's containers, and the runner's one habit: it exits when it loses its address.
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "tests/simulation/world.h"

struct world world;

struct container *engine_add(const char *name, struct container *app) {
    if (world.count == MAX_CONTAINERS) {
        world.violation = "containers are made without end";
        return NULL;
    }
    struct container *container = &world.containers[world.count++];
    *container = (struct container){ .state = STATE_CREATED,
                                     .app = app,
                                     .is_debugger = text_ends(name, roles[ROLE_DEBUGGER].suffix) };
    snprintf(container->id, sizeof container->id, "%012zx%052d", world.count, 0);
    snprintf(container->name, sizeof container->name, "%s", name);
    client_announce(container, "create");
    return container;
}

struct container *engine_find(const char *id_or_name) {
    for (struct container *one = world.containers; one < world.containers + world.count; one++)
        if (one->state != STATE_ABSENT &&
            (text_is(id_or_name, one->id) || text_is(id_or_name, one->name)))
            return one;
    return NULL;
}

static bool is_stranded(const struct container *sandbox) {
    return !state_is_up(sandbox->app->state) || sandbox->joined != sandbox->app->started;
}

static void let_runner_notice(void *owner) {
    struct container *sandbox = owner;
    // The kernel ends a debugger with the app's processes, unless it is frozen.
    if (sandbox->state == STATE_RUNNING && (sandbox->expects_address || sandbox->is_debugger) &&
        is_stranded(sandbox)) {
        sandbox->has_left = true;
        engine_halt(sandbox, STATE_EXITED);
    }
}

void engine_run(struct container *container) {
    container->state = STATE_RUNNING;
    container->has_left = false;
    container->started = clock_time();
    client_announce(container, "start");
    if (!container->app)
        return;
    container->expects_address |= container->app->has_address && !is_stranded(container);
    clock_after(0.005, let_runner_notice, container);
}

void engine_halt(struct container *container, enum state state) {
    if (!state_is_up(container->state))
        return;
    container->state = state;
    container->finished = clock_time();
    client_announce(container, "die");
    if (container->is_debugger)
        engine_remove(container);
    for (struct container *one = world.containers; one < world.containers + world.count; one++)
        if (one->app == container)
            clock_after(dice_between(0.01, 0.15), let_runner_notice, one);
}

static void destroy(void *owner) {
    struct container *container = owner;
    container->state = STATE_ABSENT;
    client_announce(container, "destroy");
}

void engine_remove(struct container *container) {
    if (container->state == STATE_ABSENT || container->state == STATE_REMOVING)
        return;
    engine_halt(container, STATE_EXITED);
    container->state = STATE_REMOVING;
    clock_after(dice_between(0.001, 0.06), destroy, container);
}

static void set_time(json_object *state, const char *key, int64_t time) {
    auto_free char *seconds =
        xstrndup(timestamp_format(time, false).text, strlen("2000-01-01T00:00:00"));
    json_set_format(state, key, "%s.%09dZ", seconds, (int)(time % NANOSECONDS));
}

json_object *engine_describe(const struct container *container, bool as_listed) {
    json_object *json = json_new_object();
    json_set_text(json, "Id", container->id);
    json_set_text(json, "Name", container->name);
    json_object *labels =
        json_set_object(as_listed ? json : json_set_object(json, "Config"), "Labels");
    json_set_text(labels, container->app ? LABEL_APP : "sandbox.enabled",
                  container->app ? container->app->id : "true");
    json_set_text(json_set_object(json, "HostConfig"), "NetworkMode",
                  container->app ? "container:app" : "bridge");
    if (container->has_address && state_is_up(container->state))
        json_set_text(
            json_set_object(json_set_object(json_set_object(json, "NetworkSettings"), "Networks"),
                            "bridge"),
            "IPAddress", "10.0.0.2");
    if (as_listed) {
        json_set_text(json, "State", state_name(container->state));
        return json;
    }
    json_object *state = json_set_object(json, "State");
    json_set_text(state, "Status", state_name(container->state));
    json_set_int(state, "ExitCode", container->has_left ? 0 : 137);
    set_time(state, "StartedAt", container->started);
    set_time(state, "FinishedAt", container->finished);
    return json;
}
