// The Engine's stream of container events, which reconnects by itself until it is cancelled.
// Events are hints: they can be lost, late or repeated. List again after each `connected`.
#pragma once

#include "docker/client.h"

struct docker_event {
    json_object *json;  // which lends the rest
    const char *action; // create, start, kill, die, stop, pause, rename or destroy; see `has_more`
    const char *id, *name;
    const char *old_name;  // of a rename, or NULL
    json_object *labels;   // mixed with the event's own attributes
    const char *health;    // the new state, if that is what the event tells
    int signal, exit_code; // of a kill, and of a die
    int64_t time;          // on the Engine's clock
    bool may_be_replayed;  // it may be from before the subscription, and so be long out of date
};

struct docker_event docker_event_read(json_object *json);
// Whether a signal is one that asks a server to read its files again, rather than to end.
bool docker_signal_reloads(int signal);

struct docker_events_hooks {
    void (*connected)(void *owner);
    void (*lost)(void *owner, const struct error *err); // also after each failed attempt
    void (*event)(void *owner, const struct docker_event *event);
    void *owner;
    void (*volume_gone)(void *owner, const char *name, int64_t time); // optional
    bool has_more; // the stream also has oom, update, and changes of health
};

void docker_events_start(struct docker *docker, struct op **slot,
                         const struct docker_events_hooks *hooks);

// Gives a container's events between two times in nanoseconds, as far as the Engine remembers.
void docker_past_events(struct docker *docker, struct op **slot, const char *id, int64_t since,
                        int64_t until, void (*each)(void *owner, const struct docker_event *event),
                        docker_done *done, void *owner);

// Whether a loss is worth telling the operator. Proxies cut idle streams all the time.
bool docker_events_is_error(const struct docker *docker, const struct error *loss);
