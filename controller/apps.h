// The apps that the controller knows of, and the running of passes over them.
#pragma once

#include "controller/queue.h"
#include "reconcile/pass.h"

struct apps {
    const struct site *site;
    bool dry_run;
    void (*idle)(struct apps *apps); // after a pass, when nothing is running or queued
    struct queue queue;
    struct list all;
};

// What one listing showed of an app and its containers.
struct listed {
    bool by_listing; // the listing had any of them
    enum state app, sandbox;
    bool opted_in, is_finished_task, has_on_demand;
    bool is_blind; // the runner has no address to lose, so it cannot notice a restart
};

struct app {
    struct node node;
    struct queue_key key;
    struct apps *apps;
    char id[ID_LENGTH + 1];
    char *name;
    struct op *pass, *tidying, *next_tidying;
    enum role untidy_role;
    struct attempts attempts, tidy_attempts;
    struct listed listed;
    enum { APP_PENDING, APP_RUNNING, APP_STOPPED, APP_FAILING, APP_REFUSED } state;
    char *reported; // the warning that the operator has had
    bool typos_reported;
    bool is_included; // by some writer's --include, as its sandbox says
    double event_at;  // when the start that is still to be followed was heard of, or 0
};

void apps_open(struct apps *apps, size_t workers);
void apps_close(struct apps *apps);

// Apps are lent until the loop's next turn. apps_get adds one that is not known.
struct app *apps_find(struct apps *apps, const char *id_or_prefix);
struct app *apps_get(struct apps *apps, const char *id);

// Warns, once for each container, of labels that look mistyped.
void apps_check_labels(struct apps *apps, const char *id, const char *name, json_object *labels);

// Likewise of a container that a listing could not describe.
void apps_note_unreadable(struct apps *apps, const char *id, const char *name);

// Runs a pass with GOAL_TIDY at once, outside the queue. It is repeated until it succeeds.
void apps_tidy(struct app *app, enum role role);
void apps_enqueue(struct app *app, enum queue_priority priority);
bool apps_is_idle(const struct apps *apps);
size_t apps_count_failing(const struct apps *apps);
void apps_update_metrics(const struct apps *apps);
