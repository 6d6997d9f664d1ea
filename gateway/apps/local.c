#include "gateway/apps/local.h"

#include "base/log.h"
#include "base/timer.h"
#include "docker/events.h"
#include "gateway/apps/match.h"
#include "reconcile/plan/identity.h"

// Events can be lost with the stream still open.
static const double RELIST_EVERY = 30, RELIST_AFTER_FAILURE = 1;
enum { MAX_TOUCHED = 10000 };

const char *directory_node(const struct directory *directory) {
    return directory->node_setting ? directory->node_setting
                                   : json_get_text_or(docker_info(directory->docker), "Name", "");
}

bool directory_is_current(const struct directory *directory) {
    return directory->is_following && directory->is_listed;
}

json_object *directory_entries_for(const struct directory *directory, const struct key *key) {
    json_object *seen = json_new_array();
    json_each_member (member, directory->entries)
        if (key_reaches(key, json_get_text(json_member_value(member), "app")))
            json_push(seen, json_object_get(json_member_value(member)));
    return seen;
}

static void on_container(void *owner, json_object *container) {
    struct directory *directory = owner;
    const char *id = container_id(container), *name = container_name(container);
    if (text_is_hex(id, ID_LENGTH) && container_is_app(name, container_labels(container)))
        json_set(directory->listed, id,
                 names_entry(id, name, container_labels(container),
                             container_state(container) == STATE_EXITED,
                             directory_node(directory)));
}

static void adopt_listing(struct directory *directory) {
    json_each_member (member, directory->touched) {
        const char *id = json_member_key(member);
        json_object_object_del(directory->listed, id);
        json_set_shared(directory->listed, id, json_get(directory->entries, id));
    }
    auto_json *before = directory->entries;
    directory->entries = TAKE(directory->listed);
    json_each_member (member, before)
        if (!json_get(directory->entries, json_member_key(member)))
            directory->changed(directory, json_member_key(member), true);
}

static void list(void *owner);

static void on_listed(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct directory *directory = owner;
    if (!err)
        adopt_listing(directory);
    json_drop(&directory->listed);
    json_drop(&directory->touched);
    directory->is_listed = !err;
    timer_start(&directory->timer,
                directory->wants_next ? 0
                : err                 ? RELIST_AFTER_FAILURE
                                      : RELIST_EVERY,
                list, directory);
    waiters_wake(&directory->waiting, err);
}

static void list(void *owner) {
    struct directory *directory = owner;
    directory->wants_next = false;
    list_move_all(&directory->waiting_for_next, &directory->waiting);
    directory->listed = json_new_object();
    directory->touched = json_new_object();
    docker_call(directory->docker, &directory->listing,
                &(struct docker_request){ .path = "/containers/json?all=1",
                                          .timeout = 10,
                                          .each = on_container,
                                          .done = on_listed,
                                          .owner = directory });
}

static void list_soon(struct directory *directory) {
    directory->wants_next = true;
    if (!directory->listing)
        timer_start(&directory->timer, 0, list, directory);
}

void directory_refresh(struct directory *directory, struct op **slot, op_done *done, void *owner) {
    waiters_join(&directory->waiting_for_next, slot, done, owner);
    list_soon(directory);
}

static void on_event(void *owner, const struct docker_event *event) {
    struct directory *directory = owner;
    const char *served = sandbox_app_id(event->name, event->labels, NULL);
    if (served && text_is(event->action, "die"))
        directory->changed(directory, served, false);
    if (!container_is_app(event->name, event->labels))
        return;
    if (directory->touched && json_object_object_length(directory->touched) < MAX_TOUCHED)
        json_set_bool(directory->touched, event->id, true);
    bool is_gone = text_is(event->action, "destroy");
    // A `stop` can come after the `destroy` of a container that removes itself.
    bool is_news = json_get(directory->entries, event->id) ||
                   text_is_one_of(event->action, WORDS("create", "start", "rename"));
    if (is_gone)
        json_object_object_del(directory->entries, event->id);
    else if (is_news)
        json_set(directory->entries, event->id,
                 names_entry(event->id, event->name, event->labels,
                             text_is_one_of(event->action, WORDS("die", "stop")),
                             directory_node(directory)));
    directory->changed(directory, event->id, is_gone);
}

static void on_connected(void *owner) {
    struct directory *directory = owner;
    if (directory->trouble)
        log_info("following the Engine again");
    xreplace(&directory->trouble, NULL);
    directory->is_following = true;
    directory->is_listed = false;
    list_soon(directory);
}

static void on_lost(void *owner, const struct error *err) {
    struct directory *directory = owner;
    directory->is_following = false;
    if (!docker_events_is_trouble(directory->docker, err) || text_is(directory->trouble, err->text))
        return;
    xreplace(&directory->trouble, xstrdup(err->text));
    log_error("cannot follow the Engine", "error", err->text);
}

void directory_open(struct directory *directory) {
    directory->entries = json_new_object();
    docker_events_start(
        directory->docker, &directory->events,
        &(struct docker_events_hooks){ on_connected, on_lost, on_event, directory });
}

void directory_close(struct directory *directory) {
    op_cancel(&directory->events);
    op_cancel(&directory->listing);
    op_cancel(&directory->timer);
    json_object_put(directory->entries);
    json_object_put(directory->listed);
    json_object_put(directory->touched);
    free(directory->trouble);
}
