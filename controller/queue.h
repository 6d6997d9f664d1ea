// The work queue. It holds keys, not events: a key is queued at most once and never runs twice at
// a time, and any number of additions during a run earn exactly one more.
#pragma once

#include "base/op.h"

struct queue {
    size_t limit;                                       // of runs at once
    void (*run)(struct queue *queue, struct node *key); // the node of a struct queue_key
    struct list waiting;
    struct list stalled; // the idle keys whose last run ended in RUN_STALLED
    size_t running;
    struct op *dispatch;
};

enum run_result {
    RUN_DONE,
    RUN_FAILED,  // for a reason of the key's own
    RUN_STALLED, // for a reason that all keys may share
};

// Embedded in the caller's own record of a key. All zeroes is idle.
struct queue_key {
    struct node node;
    struct queue *queue;
    enum { KEY_IDLE, KEY_QUEUED, KEY_RUNNING, KEY_RUNNING_DIRTY } state;
    bool parked;
    enum queue_priority {
        PRIORITY_NONE,
        PRIORITY_NORMAL,
        PRIORITY_URGENT
    } priority; // of the run that is owed
    enum run_result last_result;
    int retries;
    struct op *retry;
};

// PRIORITY_NONE leaves a key that is backing off to its timer;
// PRIORITY_URGENT also goes to the front.
void queue_add(struct queue *queue, struct queue_key *key, enum queue_priority priority);

// The run goes on, but no longer counts against the limit.
void queue_park(struct queue_key *key);

// Every run ends with this. Unless it is done, the key is added again after a delay that doubles
// with each retry; the caller zeroes `retries` once it trusts a success.
//
// A failed key waits up to five minutes. A stalled one waits up to 5 s, or longer if there are so
// many that they would retry more than once a second together. When one of them is done, the rest
// run at once.
void queue_done(struct queue_key *key, enum run_result result);

// Takes a key out for good, whatever its state.
void queue_remove(struct queue_key *key);

void queue_stop(struct queue *queue);
