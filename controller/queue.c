#include "controller/queue.h"

#include "base/timer.h"

static const double FIRST_RETRY = 1, LONGEST_RETRY = 290, LONGEST_STALL = 5;

static void dispatch(void *owner) {
    struct queue *queue = owner;
    while (queue->waiting.first && queue->running < queue->limit) {
        struct queue_key *key = list_first(&queue->waiting, struct queue_key);
        list_remove(&key->node);
        key->state = KEY_RUNNING;
        key->priority = PRIORITY_NONE;
        queue->running++;
        queue->run(queue, &key->node);
    }
}

static void dispatch_soon(struct queue *queue) {
    if (!queue->dispatch && queue->waiting.first)
        timer_start(&queue->dispatch, 0, dispatch, queue);
}

void queue_add(struct queue *queue, struct queue_key *key, enum queue_priority priority) {
    key->queue = queue;
    if (key->retry && priority == PRIORITY_NONE)
        return;
    op_cancel(&key->retry);
    key->priority = MAX(key->priority, priority);
    if (key->state == KEY_RUNNING || key->state == KEY_RUNNING_DIRTY) {
        key->state = KEY_RUNNING_DIRTY;
    } else if (key->state == KEY_IDLE || priority == PRIORITY_URGENT) {
        key->state = KEY_QUEUED;
        list_remove(&key->node);
        list_insert(&queue->waiting, &key->node,
                    priority == PRIORITY_URGENT ? queue->waiting.first : NULL);
        dispatch_soon(queue);
    }
}

static void release_place(struct queue_key *key) {
    if (!key->parked)
        key->queue->running--;
    dispatch_soon(key->queue);
}

void queue_park(struct queue_key *key) {
    release_place(key);
    key->parked = true;
}

// Only a wait that ran out lengthens the next, or a burst of events during a few seconds of errors
// would earn minutes.
static void on_retry(void *owner) {
    struct queue_key *key = owner;
    key->retries++;
    queue_add(key->queue, key, PRIORITY_NORMAL);
}

// The jitter keeps apps that failed together from trying together.
static double retry_delay(const struct queue_key *key) {
    double delay = FIRST_RETRY * (double)(1 << MIN(key->retries, 10));
    if (key->last_result == RUN_STALLED)
        delay = MIN(delay, MAX(LONGEST_STALL, (double)key->queue->stalled.count));
    return MIN(delay, LONGEST_RETRY) * (0.75 + 0.25 * drand48());
}

static void resume_stalled(struct queue *queue) {
    list_each (struct queue_key, key, &queue->stalled)
        queue_add(queue, key, PRIORITY_NORMAL);
}

void queue_done(struct queue_key *key, enum run_result result) {
    bool is_dirty = key->state == KEY_RUNNING_DIRTY;
    release_place(key);
    key->parked = false;
    key->state = KEY_IDLE;
    if (key->last_result == RUN_STALLED && result != RUN_STALLED)
        key->retries = 0;
    if (key->last_result == RUN_STALLED && result == RUN_DONE)
        resume_stalled(key->queue);
    key->last_result = result;
    if (result == RUN_STALLED)
        list_append(&key->queue->stalled, &key->node);
    if (result != RUN_DONE)
        timer_start(&key->retry, retry_delay(key), on_retry, key);
    if (is_dirty)
        queue_add(key->queue, key, key->priority);
}

void queue_remove(struct queue_key *key) {
    if (key->state == KEY_RUNNING || key->state == KEY_RUNNING_DIRTY)
        release_place(key);
    list_remove(&key->node);
    op_cancel(&key->retry);
    key->state = KEY_IDLE;
}

void queue_stop(struct queue *queue) {
    op_cancel(&queue->dispatch);
}
