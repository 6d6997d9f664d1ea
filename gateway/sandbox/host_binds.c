#include "gateway/sandbox/host_binds.h"

#include "base/timer.h"
#include "reconcile/plan/binds.h"

enum { CURRENT_SECONDS = 5, LISTING_SECONDS = 10 };

static void on_container(void *owner, json_object *container) {
    struct host_binds *binds = owner;
    binds_add_listed(binds->listed, container, binds->site->policy,
                     json_get_text(docker_info(binds->site->docker), "DockerRootDir"));
}

static void on_listed(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct host_binds *binds = owner;
    binds->is_listing = false;
    json_drop(&binds->all);
    binds->all = TAKE(binds->listed);
    binds->listed_at = timer_now();
    binds->is_stale |= err != NULL;
    waiters_wake(&binds->waiters, err);
}

static void answer(void *owner) {
    struct host_binds *binds = owner;
    if (binds->all && !binds->is_stale && timer_now() - binds->listed_at < CURRENT_SECONDS) {
        waiters_wake(&binds->waiters, NULL);
        return;
    }
    binds->is_stale = false;
    binds->is_listing = true;
    binds->listed = json_new_array();
    docker_list(binds->site->docker, &binds->step, LISTING_SECONDS, on_container, on_listed, binds);
}

void host_binds_await(struct host_binds *binds, struct op **slot, op_done *done, void *owner) {
    waiters_join(&binds->waiters, slot, done, owner);
    if (!binds->is_listing)
        timer_start(&binds->step, 0, answer, binds);
}

void host_binds_note_creation(struct host_binds *binds) {
    binds->is_stale = true;
}

void host_binds_close(struct host_binds *binds) {
    op_cancel(&binds->step);
    json_drop(&binds->all);
    json_drop(&binds->listed);
}
