// Turns a container's starts, ends and health into events of its app's history.
//
// The same moment can be heard of twice, from an event of the Engine's and from an inspect, in
// either order. It is written once.
#pragma once

#include "docker/events.h"
#include "gateway/history/rows.h"

// All zeroes is a container that has never started.
struct runs {
    int64_t started, ended;      // the last of each that has been written
    bool is_running, is_stopped; // the second: on purpose
    char health[sizeof "unhealthy"];

    // Events that a later one may add to, or correct. A count of 0 is none.
    struct series {
        int64_t began, time, count;
    } exits, ooms;
    struct exit {
        int code; // -1 if it is not known
        bool oom_killed;
    } exit;
    // The last exit with an error, or kill for lack of memory, that nobody asked for.
    struct failure {
        int64_t time;
        struct exit exit;
        double ran_seconds;
    } failure;
    bool was_killed;
    bool was_forced; // it was removed without having been stopped
};

void runs_note_event(struct runs *runs, struct rows *rows, const struct docker_event *event);
// Adds what an inspect shows and no event has told.
void runs_note_state(struct runs *runs, struct rows *rows, json_object *container);
bool runs_are_behind(const struct runs *runs, json_object *container);

// The first five fields and the exit code outlast the gateway, in a container's mark.
void runs_save(const struct runs *runs, json_object *mark);
struct runs runs_restore(json_object *mark);
