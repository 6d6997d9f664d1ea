// Runs the real controller and pass against a model Engine, through seeded random schedules.
// Usage: simulate FIRST_SEED COUNT [BUG]. With a COUNT of 1 it shows the writers' log.
#include <stdio.h>

#include "base/log.h"
#include "controller/controller.h"
#include "reconcile/images.h"
#include "reconcile/pass.h"
#include "tests/simulation/bugs.h"
#include "tests/simulation/world.h"

enum { APPS = 2, ACTIONS = 14, LONGEST_RETRY = 300 };

struct writer {
    struct policy policy;
    struct site site;
    struct controller_options options;
    struct controller *controller; // NULL for a gateway, which runs a pass when it is called
    struct op *passes[APPS][ROLE_COUNT];
    struct attempts histories[APPS][ROLE_COUNT];
};

static struct writer writers[2];
static struct container *apps[APPS];

static void on_finished(void *owner, bool well) {
}

static void on_pass_done(void *owner, const struct pass_result *result) {
}

static void start_writer(struct writer *writer, bool is_controller) {
    writer->site =
        (struct site){ .policy = &writer->policy, .images = images_new(NULL, &writer->policy) };
    writer->controller =
        is_controller ? controller_start(&writer->site, &writer->options, on_finished, NULL) : NULL;
}

static void kill_writer(struct writer *writer) {
    controller_free(writer->controller);
    for (size_t i = 0; i < APPS; i++) {
        for (enum role role = 0; role < ROLE_COUNT; role++) {
            op_cancel(&writer->passes[i][role]);
            writer->histories[i][role] = (struct attempts){ 0 };
        }
    }
    images_free(writer->site.images);
}

static void call_gateway(size_t which) {
    struct writer *writer = &writers[1];
    enum role role = dice_chance(0.5) ? ROLE_DEBUGGER : ROLE_SANDBOX;
    if (!writer->controller && !writer->passes[which][role])
        pass_start(&writer->site, &writer->passes[which][role],
                   &(struct pass_request){ .app_id = apps[which]->id,
                                           .role = role,
                                           .attempts = &writer->histories[which][role],
                                           .defers = true,
                                           .goal = dice_chance(0.2) ? GOAL_REPLACE : GOAL_CONVERGE,
                                           .needs_blueprint = true,
                                           .done = on_pass_done });
}

static void start_app(void *owner) {
    struct container *app = owner;
    if (app->state == STATE_CREATED || app->state == STATE_EXITED || app->state == STATE_RESTARTING)
        engine_run(app);
}

static void new_app(size_t which) {
    apps[which] = must(engine_add("app", NULL));
    apps[which]->has_address = dice_chance(0.6);
    clock_after(dice_between(0, 0.1), start_app, apps[which]);
}

static void act_on_app(size_t which) {
    struct container *app = apps[which],
                     *sandbox = engine_find(sandbox_name(app->id, ROLE_SANDBOX).text);
    struct container *debugger = engine_find(sandbox_name(app->id, ROLE_DEBUGGER).text);
    int action = (int)dice_between(0, 13);
    if (app->state == STATE_ABSENT) {
        new_app(which);
    } else if (action < 4) { // a stop, or a restart by hand or by policy
        engine_halt(app, action == 1 ? STATE_RESTARTING : STATE_EXITED);
        if (action)
            clock_after(dice_between(0.01, 0.3), start_app, app);
    } else if (action == 4) {
        start_app(app);
    } else if (action == 5 && state_is_up(app->state)) {
        app->state = app->state == STATE_PAUSED ? STATE_RUNNING : STATE_PAUSED;
    } else if (action == 6) {
        engine_remove(app);
    } else if (action == 7 && sandbox) {
        engine_halt(sandbox, STATE_EXITED);
    } else if (action == 8 && sandbox) {
        engine_remove(sandbox);
        world.has_image = dice_chance(0.7);
    } else if (action >= 11 && debugger && debugger->state == STATE_RUNNING) {
        debugger->state = STATE_PAUSED;
        client_announce(debugger, "pause");
    } else {
        call_gateway(which);
    }
}

static void disturb_a_writer(void) {
    struct writer *writer = &writers[dice_chance(0.5)];
    bool is_controller = writer->controller;
    if (dice_chance(0.5)) {
        client_cut_streams();
        return;
    }
    kill_writer(writer);
    clock_run_for(dice_between(0, 0.5));
    start_writer(writer, is_controller);
}

static const char *find_fault(void) {
    for (const struct container *one = world.containers; one < world.containers + world.count;
         one++) {
        const struct container *sandbox =
            one->app ? NULL : engine_find(sandbox_name(one->id, ROLE_SANDBOX).text);
        if (one->is_debugger && one->state == STATE_PAUSED)
            return "a debugger stays paused";
        if (one->is_debugger && one->state != STATE_ABSENT && one->app->state == STATE_ABSENT)
            return "a removed app's debugger is left";
        bool is_running = sandbox && state_is_up(sandbox->state);
        if (!one->app && state_is_up(one->state) != is_running)
            return is_running ? "a sandbox runs beside no app" : "an app has no sandbox";
        if (is_running && sandbox->joined != one->started)
            return "a sandbox is in a dead namespace";
        if (sandbox && one->state == STATE_ABSENT)
            return "a removed app's sandbox is left";
    }
    return world.violation;
}

static void set_up(long seed) {
    srand48(seed);
    // With no lost event, a resync is not allowed to come to the rescue.
    world = (struct world){ .has_image = true,
                            .stamps_late = seed % 2,
                            .event_faults = seed % 3 ? 0.2 : 0 };
    world.request_faults = !world.stamps_late && dice_chance(0.5) ? 0.05 : 0;
    for (size_t i = 0; i < COUNT(writers); i++) {
        static char image[] = "image";
        writers[i].policy = (struct policy){
            .image = image, .memory = 64 << (20 + i), .cpus = 1, .pids = 100, .has_debugger = true
        };
        writers[i].options = (struct controller_options){ world.event_faults > 0 ? 100 : 3600,
                                                          dice_chance(0.5) ? 1 : 8 };
        start_writer(&writers[i], i == 0 || dice_chance(0.5));
    }
    for (size_t i = 0; i < APPS; i++)
        new_app(i);
}

// A new app starts while every request fails, for long enough to earn the longest back-off.
// No event is lost in these schedules, and so no resync comes to help.
static const char *outlast_an_outage(void) {
    world.request_faults = 0;
    clock_run_for(LONGEST_RETRY + 10);
    world.request_faults = 1;
    new_app(0);
    clock_run_for(2 * LONGEST_RETRY);
    world.request_faults = 0;
    clock_run_for(10);
    return find_fault() ? "an app still waits 10 s after the Engine is back" : NULL;
}

static const char *run_schedule(long seed) {
    set_up(seed);
    for (int i = 0; i < ACTIONS; i++) {
        clock_run_for(dice_between(0, dice_chance(0.1) ? 8 : 0.3));
        // tests/README.md says why a late stamp is not combined with a writer's faults.
        if (!world.stamps_late && dice_chance(0.15))
            disturb_a_writer();
        else
            act_on_app(dice_chance(0.3));
    }
    const char *fault = seed % 12 == 6 ? outlast_an_outage() : NULL;
    world.event_faults = world.request_faults = 0;
    clock_run_for(LONGEST_RETRY + 10);
    fault = fault ? fault : find_fault();
    size_t writes = world.writes;
    clock_run_for(110);
    if (!fault && world.writes != writes)
        fault = "it still writes after it has converged";
    kill_writer(&writers[0]);
    kill_writer(&writers[1]);
    clock_drain();
    return fault;
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fputs("usage: simulate FIRST_SEED COUNT [BUG]\n", stderr);
        return 2;
    }
    long first = strtol(argv[1], NULL, 10), count = strtol(argv[2], NULL, 10);
    planted_bug = argv[3];
    log_configure(count == 1 ? LOG_DEBUG : LOG_OFF, LOG_TEXT);
    for (long seed = first; seed < first + count; seed++) {
        const char *fault = run_schedule(seed);
        if (fault) {
            printf("seed %ld: %s\n", seed, fault);
            return 1;
        }
    }
    printf("%ld schedules converged\n", count);
    return 0;
}
