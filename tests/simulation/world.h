// What the simulation's files share: a virtual clock, seeded dice, and a model of the Engine.
#pragma once

#include "docker/client.h"
#include "reconcile/plan/identity.h"

// clock.c, which also defines base/timer.h.
void clock_run_for(double seconds);
void clock_after(double seconds, void (*fire)(void *owner), void *owner); // cannot be cancelled
int64_t clock_time(void);                                                 // never the same twice
void clock_drain(void);                                                   // runs all that is left

double dice_between(double least, double most);
bool dice_chance(double probability);

// engine.c
enum { MAX_CONTAINERS = 512 };

struct container {
    char id[ID_LENGTH + 1], name[40];
    enum state state;
    int64_t started, finished;
    bool has_address;      // of an app
    struct container *app; // of a sandbox; NULL for an app
    int64_t joined;        // the start of the app whose namespace a sandbox is in
    bool is_debugger, has_runner, expects_address, is_starting, has_left;
};

extern struct world {
    struct container containers[MAX_CONTAINERS];
    size_t count, writes;
    bool has_image;
    bool stamps_late;    // as Engines up to 26 do: StartedAt is taken after the join
    double event_faults; // the chance that an event is dropped, and that it is repeated or late
    double request_faults;
    const char *violation;
} world;

struct container *engine_add(const char *name, struct container *app);
struct container *engine_find(const char *id_or_name);
void engine_run(struct container *container);
void engine_halt(struct container *container, enum state state);
void engine_remove(struct container *container);
json_object *engine_describe(const struct container *container, bool as_listed);

// client.c, which also defines docker/client.h.
void client_announce(const struct container *container, const char *action);
void client_cut_streams(void);
