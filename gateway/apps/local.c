#include "gateway/apps/local.h"

#include "base/log.h"
#include "base/timer.h"
#include "docker/containers.h"
#include "docker/events.h"
#include "gateway/apps/match.h"
#include "reconcile/plan/identity.h"

// Events can be lost with the stream still open.
static const double RELIST_EVERY = 30, RELIST_AFTER_FAILURE = 1;
enum { MAX_TOUCHED = 10000 };

const char *local_apps_node(const struct local_apps *local_apps) {
    return local_apps->node_setting
               ? local_apps->node_setting
               : json_get_text_or(docker_info(local_apps->site->docker), "Name", "");
}

bool local_apps_is_current(const struct local_apps *local_apps) {
    return local_apps->is_following && local_apps->is_listed &&
           vetting_is_idle(&local_apps->vetting);
}

const char *local_apps_name(const struct local_apps *local_apps, const char *id) {
    json_object *json = json_get(local_apps->entries, id);
    return json ? entry_of(json).name : NULL;
}

json_object *local_apps_find(const struct local_apps *local_apps, const char *lineage) {
    json_object *found = NULL;
    json_each_member (member, local_apps->entries)
        if (text_is(entry_of(json_member_value(member)).lineage, lineage) &&
            (!found || !history_is_replaced(local_apps->history, json_member_key(member))))
            found = json_member_value(member);
    return found;
}

json_object *local_apps_entries_for(const struct local_apps *local_apps, const struct key *key) {
    json_object *seen = json_new_array();
    json_each_member (member, local_apps->entries)
        if (key_reaches(key, entry_of(json_member_value(member)).name))
            json_push(seen, json_object_get(json_member_value(member)));
    return seen;
}

// Takes the entry, and puts it in `entries` if its container has passed.
static void admit(struct local_apps *local_apps, json_object *entries, json_object *entry) {
    if (vetting_admits(&local_apps->vetting, entry))
        json_set_shared(entries, entry_of(entry).id, entry);
    else
        json_object_object_del(entries, entry_of(entry).id);
    json_object_put(entry);
}

static void on_passed(struct vetting *vetting, json_object *entry) {
    struct local_apps *local_apps = CONTAINER_OF(vetting, struct local_apps, vetting);
    const char *id = entry_of(entry).id;
    json_set_shared(local_apps->entries, id, entry);
    if (local_apps->touched)
        json_set_bool(local_apps->touched, id, true);
}

static void list(void *owner);

static void on_vetted(struct vetting *vetting, const struct error *err) {
    struct local_apps *local_apps = CONTAINER_OF(vetting, struct local_apps, vetting);
    local_apps->is_listed &= !err;
    if (err && !local_apps->listing)
        timer_start(&local_apps->timer, RELIST_AFTER_FAILURE, list, local_apps);
    waiters_wake(&local_apps->waiting_for_vetting, err);
}

static void on_container(void *owner, json_object *container) {
    struct local_apps *local_apps = owner;
    const char *id = container_id(container), *name = container_name(container);
    bool is_app = text_is_hex(id, ID_LENGTH) &&
                  container_is_app(local_apps->site->policy, name, container_labels(container));
    if (!json_get(local_apps->touched, id) && (is_app || name_is_parked(name)))
        history_note_listed(local_apps->history, container);
    else if (!json_get(local_apps->touched, id))
        history_note_departure(local_apps->history, id);
    if (container_is_unreadable(container))
        json_push_text(local_apps->listed_unreadable, name);
    else if (is_app)
        admit(local_apps, local_apps->listed,
              entry_describe(id, name, container_labels(container),
                             container_state(container) == STATE_EXITED,
                             local_apps_node(local_apps)));
}

static void adopt_listing(struct local_apps *local_apps) {
    json_each_member (member, local_apps->touched) {
        const char *id = json_member_key(member);
        json_object_object_del(local_apps->listed, id);
        json_set_shared(local_apps->listed, id, json_get(local_apps->entries, id));
    }
    json_object_put(local_apps->unreadable);
    local_apps->unreadable = TAKE(local_apps->listed_unreadable);
    auto_json *before = local_apps->entries;
    local_apps->entries = TAKE(local_apps->listed);
    json_each_member (member, before)
        if (!json_get(local_apps->entries, json_member_key(member)))
            local_apps->changed(local_apps, json_member_key(member), true);
}

static void on_listed(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct local_apps *local_apps = owner;
    if (!err) {
        adopt_listing(local_apps);
        history_end_listing(local_apps->history);
    }
    // Not before, since a new container may have the name of one that was renamed.
    vetting_resume(&local_apps->vetting);
    json_drop(&local_apps->listed);
    json_drop(&local_apps->listed_unreadable);
    json_drop(&local_apps->touched);
    local_apps->is_listed = !err && !local_apps->has_unlisted_events;
    timer_start(&local_apps->timer,
                local_apps->wants_next ? 0
                : err                  ? RELIST_AFTER_FAILURE
                                       : RELIST_EVERY,
                list, local_apps);
    if (err || vetting_is_idle(&local_apps->vetting))
        waiters_wake(&local_apps->waiting, err);
    else
        list_move_all(&local_apps->waiting, &local_apps->waiting_for_vetting);
}

static void list(void *owner) {
    struct local_apps *local_apps = owner;
    local_apps->wants_next = local_apps->has_unlisted_events = false;
    list_move_all(&local_apps->waiting_for_next, &local_apps->waiting);
    local_apps->listed = json_new_object();
    local_apps->listed_unreadable = json_new_array();
    local_apps->touched = json_new_object();
    history_begin_listing(local_apps->history);
    docker_list(local_apps->site->docker, &local_apps->listing, 10, on_container, on_listed,
                local_apps);
}

static void list_soon(struct local_apps *local_apps) {
    local_apps->wants_next = true;
    if (!local_apps->listing)
        timer_start(&local_apps->timer, 0, list, local_apps);
}

void local_apps_refresh(struct local_apps *local_apps, struct op **slot, op_done *done,
                        void *owner) {
    waiters_join(&local_apps->waiting_for_next, slot, done, owner);
    list_soon(local_apps);
}

static void on_event(void *owner, const struct docker_event *event) {
    struct local_apps *local_apps = owner;
    bool is_app = container_is_app(local_apps->site->policy, event->name, event->labels);
    if (is_app || name_is_parked(event->name))
        history_note_event(local_apps->history, event);
    else if (!event->may_be_replayed)
        history_note_departure(local_apps->history, event->id);
    if (text_is(event->action, "kill"))
        local_apps->signalled(local_apps, event->id, event->signal, event->time);
    if (event->health || text_is_one_of(event->action, WORDS("kill", "oom", "update")))
        return;

    enum role role;
    const char *served = sandbox_app_id(event->name, event->labels, &role);
    if (served && text_is(event->action, "die"))
        local_apps->changed(local_apps, served, false);
    if (served && text_is(event->action, "pause") && roles[role].joins_processes)
        local_apps->paused(local_apps, served, role);

    if (!served && text_is(event->action, "create"))
        local_apps->created(local_apps);
    if (text_is(event->action, "destroy"))
        vetting_forget(&local_apps->vetting, event->id);

    // A container can be renamed out of --include.
    if (text_is(event->action, "pause") || (!is_app && !json_get(local_apps->entries, event->id)))
        return;
    // An old `create` would bring a removed app back until its `destroy` has been replayed too.
    if (event->may_be_replayed) {
        local_apps->is_listed = false;
        local_apps->has_unlisted_events = true;
        list_soon(local_apps);
        local_apps->changed(local_apps, event->id, false);
        return;
    }
    if (local_apps->touched && json_object_object_length(local_apps->touched) < MAX_TOUCHED)
        json_set_bool(local_apps->touched, event->id, true);
    bool is_gone = !is_app || text_is(event->action, "destroy");
    // A `stop` can come after the `destroy` of a container that removes itself.
    bool is_news = json_get(local_apps->entries, event->id) ||
                   vetting_has_queued(&local_apps->vetting, event->id) ||
                   text_is_one_of(event->action, WORDS("create", "start", "rename"));
    if (is_gone)
        json_object_object_del(local_apps->entries, event->id);
    else if (is_news)
        admit(local_apps, local_apps->entries,
              entry_describe(event->id, event->name, event->labels,
                             text_is_one_of(event->action, WORDS("die", "stop")),
                             local_apps_node(local_apps)));
    vetting_resume(&local_apps->vetting);
    local_apps->changed(local_apps, event->id, is_gone);
}

static void on_connected(void *owner) {
    struct local_apps *local_apps = owner;
    if (local_apps->last_error)
        log_info("following the Engine again");
    xreplace(&local_apps->last_error, NULL);
    local_apps->is_following = true;
    local_apps->is_listed = false;
    history_catch_up(local_apps->history);
    list_soon(local_apps);
}

static void on_lost(void *owner, const struct error *err) {
    struct local_apps *local_apps = owner;
    local_apps->is_following = false;
    if (!docker_events_is_error(local_apps->site->docker, err) ||
        text_is(local_apps->last_error, err->text))
        return;
    xreplace(&local_apps->last_error, xstrdup(err->text));
    log_error("cannot follow the Engine", "error", err->text);
}

static void on_volume_gone(void *owner, const char *name, int64_t time) {
    struct local_apps *local_apps = owner;
    local_apps->volume_gone(local_apps, name, time);
}

void local_apps_open(struct local_apps *local_apps) {
    local_apps->entries = json_new_object();
    local_apps->vetting =
        (struct vetting){ local_apps->site, local_apps->history, on_passed, on_vetted };
    docker_events_start(local_apps->site->docker, &local_apps->events,
                        &(struct docker_events_hooks){ on_connected, on_lost, on_event, local_apps,
                                                       on_volume_gone, .has_more = true });
}

void local_apps_close(struct local_apps *local_apps) {
    vetting_close(&local_apps->vetting);
    op_cancel(&local_apps->events);
    op_cancel(&local_apps->listing);
    op_cancel(&local_apps->timer);
    json_object_put(local_apps->entries);
    json_object_put(local_apps->listed);
    json_object_put(local_apps->unreadable);
    json_object_put(local_apps->listed_unreadable);
    json_object_put(local_apps->touched);
    free(local_apps->last_error);
}
