// The Engine's stream of container events, which reconnects by itself until it is cancelled.
// Events are hints: they can be lost, late or repeated. List again after each `connected`.
#pragma once

#include "docker/client.h"

struct docker_event {
    const char *action; // create, start, kill, die, stop, pause, rename or destroy
    const char *id, *name;
    const char *old_name; // of a rename, or NULL
    json_object *labels;  // mixed with the event's own attributes
    int signal;           // of a kill
    int64_t time;         // on the Engine's clock
    bool may_be_replayed; // it may be from before the subscription, and so be long out of date
};

struct docker_events_hooks {
    void (*connected)(void *owner);
    void (*lost)(void *owner, const struct error *err); // also after each failed attempt
    void (*event)(void *owner, const struct docker_event *event);
    void *owner;
    void (*volume_gone)(void *owner, const char *name, int64_t time); // optional
};

void docker_events_start(struct docker *docker, struct op **slot,
                         const struct docker_events_hooks *hooks);

// Whether a loss is worth telling the operator. Proxies cut idle streams all the time.
bool docker_events_is_error(const struct docker *docker, const struct error *loss);
