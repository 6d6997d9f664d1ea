// The apps that the controller knows of, and the running of passes over them.
#pragma once

#include "controller/queue.h"
#include "reconcile/pass.h"

struct roster {
    const struct site *site;
    bool dry_run;
    void (*idle)(struct roster *roster); // after a pass, when nothing is running or queued
    struct queue queue;
    struct list apps;
};

// What one listing showed of an app and its containers.
struct listed {
    bool by_listing; // the listing had any of them
    enum state app, sandbox;
    bool app_is_over, has_rescue;
    bool is_blind; // the runner has no address to lose, so it cannot notice a restart
};

struct app {
    struct node node;
    struct queue_key key;
    struct roster *roster;
    char id[ID_LENGTH + 1];
    char *name;
    struct op *pass;
    struct history history;
    struct listed listed;
    enum { APP_PENDING, APP_RUNNING, APP_STOPPED, APP_FAILING, APP_REFUSED } standing;
    char *reported; // the warning that the operator has had
    bool typos_reported;
    double event_at; // when the start that is still to be followed was heard of, or 0
};

void roster_open(struct roster *roster, size_t workers);
void roster_close(struct roster *roster);

// Apps are lent until the loop's next turn. roster_get adds one that is not known.
struct app *roster_find(struct roster *roster, const char *id_or_prefix);
struct app *roster_get(struct roster *roster, const char *id);

// Warns, once for each container, of labels that look mistyped.
void roster_check_labels(struct roster *roster, const char *id, const char *name,
                         json_object *labels);

void roster_enqueue(struct app *app, enum queue_haste haste);
bool roster_is_idle(const struct roster *roster);
size_t roster_count_troubled(const struct roster *roster);
void roster_update_metrics(const struct roster *roster);
