// Bugs that can be planted in the real code, to show that the simulation would find them.
// The linker sends each call of X to __wrap_X, and __real_X is the real one.
#include "tests/simulation/bugs.h"

#include "controller/queue.h"
#include "reconcile/payload.h"
#include "reconcile/plan/decide.h"
#include "reconcile/steps.h"
#include "tests/simulation/world.h"

const char *planted_bug;

// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(decide) __real_decide, __wrap_decide;
__typeof__(queue_add) __real_queue_add, __wrap_queue_add;
__typeof__(step_kill) __real_step_kill, __wrap_step_kill;
__typeof__(payload_write) __wrap_payload_write;

struct decision __wrap_decide(const struct observed *seen, const struct attempts *attempts) {
    struct attempts trusting = *attempts;
    struct observed thawed = *seen;
    trusting.join_raced_app = false;
    thawed.sandbox = seen->sandbox == STATE_PAUSED ? STATE_RUNNING : seen->sandbox;
    return __real_decide(text_is(planted_bug, "ignore-a-pause") ? &thawed : seen,
                         text_is(planted_bug, "trust-timestamps") ? &trusting : attempts);
}

void __wrap_queue_add(struct queue *queue, struct queue_key *key, enum queue_priority priority) {
    if (!text_is(planted_bug, "drop-events-during-a-pass") || key->state != KEY_RUNNING)
        __real_queue_add(queue, key, priority);
}

void __wrap_step_kill(const struct site *site, struct op **slot, json_object *sandbox,
                      op_done *done, void *owner) {
    if (text_is(planted_bug, "kill-the-app"))
        json_set_shared(sandbox, "Id", json_get(container_labels(sandbox), LABEL_APP));
    __real_step_kill(site, slot, sandbox, done, owner);
}

// No bug: the model needs one bit of the archive,
// and copying the runner would take most of the time.
void __wrap_payload_write(struct buf *tar, struct account owner, const struct payload *payload) {
    buf_add(tar, "1", payload->expects_address);
}
// NOLINTEND(bugprone-reserved-identifier)
