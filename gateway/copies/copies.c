#include "gateway/copies/copies.h"

#include <string.h>
#include <sys/param.h>

#include "base/clone_name.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "gateway/api/entry.h"
#include "reconcile/sweep.h"

#define VOLUME_PREFIX "sidebox-snapshot-"

static const double LOOK_EVERY = 1, RETRY_AFTER = 10;

char *copies_name_volume(const char *snapshot_id) {
    return xformat(VOLUME_PREFIX "%s", snapshot_id);
}

json_object *copies_find(const struct copies *copies, const char *id) {
    return id ? json_get(copies->all, id) : NULL;
}

int64_t copies_room(const struct copies *copies, const char *id) {
    int64_t room = copies->most_bytes;
    json_each_member (member, copies->all)
        if (text_is(json_get_text(json_member_value(member), "kind"), "snapshot") &&
            !text_is(json_member_key(member), id))
            room -= json_get_int(json_member_value(member), "size");
    return room;
}

// A snapshot of a clone goes with that.
static bool is_due(struct copies *copies, json_object *copy) {
    const char *state = json_get_text(copy, "state"), *id = json_get_text(copy, "id"),
               *clone = clone_id_of(entry_of(json_get(copy, "entry")).name);
    if (text_is(state, "removing"))
        return timestamp_now() >= json_get_int(copy, "retry_at");
    return (text_is(state, "making") || timestamp_now() >= json_get_int(copy, "expires") ||
            (clone && !copies_find(copies, clone))) &&
           !copies->is_in_use(copies, id);
}

static void look(void *owner);

static void on_swept(void *owner, const struct error *err) {
    struct copies *copies = owner;
    auto_free char *id = TAKE(copies->going);
    if (err) {
        log_warn("cannot remove a copy", "id", id, "error", err->text);
        json_set_int(copies_find(copies, id), "retry_at",
                     timestamp_now() + (int64_t)RETRY_AFTER * NANOSECONDS);
        json_set_text(copies_find(copies, id), "failure", err->text);
    } else {
        json_object_object_del(copies->all, id);
        store_ask(copies->store, NULL, "DELETE FROM kept_copies WHERE id = ?",
                  VALUES(value_text(id)), NULL, NULL);
    }
    timer_start(&copies->work, 0, look, copies);
    waiters_wake(&copies->waiting, NULL);
}

static void save(struct copies *copies, struct op **slot, json_object *copy, store_done *done,
                 void *owner) {
    store_ask(copies->store, slot,
              "INSERT INTO kept_copies VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET copy = ?2",
              VALUES(value_text(json_get_text(copy, "id")), value_text(json_line(copy))), done,
              owner);
}

static void doom(struct copies *copies, json_object *copy) {
    json_set_text(copy, "state", "removing");
    json_object_object_del(copy, "retry_at");
    json_object_object_del(copy, "failure");
    save(copies, NULL, copy, NULL, NULL);
}

static void look(void *owner) {
    struct copies *copies = owner;
    json_each_member (member, copies->all) {
        json_object *copy = json_member_value(member);
        if (!is_due(copies, copy))
            continue;
        doom(copies, copy);
        copies->going = xstrdup(json_member_key(member));
        sweep_start(copies->site, &copies->work,
                    &(struct sweep_request){ text_is(json_get_text(copy, "kind"), "clone")
                                                 ? LABEL_CLONE
                                                 : LABEL_SNAPSHOT,
                                             copies->going, .done = on_swept, .owner = copies });
        return;
    }
    if (json_first_member(copies->all))
        timer_start(&copies->work, LOOK_EVERY, look, copies);
}

static void look_soon(struct copies *copies) {
    if (!copies->going)
        timer_start(&copies->work, 0, look, copies);
}

void copies_put(struct copies *copies, struct op **slot, json_object *copy, store_done *done,
                void *owner) {
    json_set_shared(copies->all, json_get_text(copy, "id"), copy);
    save(copies, slot, copy, done, owner);
    look_soon(copies);
}

struct removal {
    struct op op;
    struct op *step;
    struct copies *copies;
    char *id;
    op_done *done;
    void *owner;
};

static void removal_free(struct op *op) {
    struct removal *removal = CONTAINER_OF(op, struct removal, op);
    op_cancel(&removal->step);
    free(removal->id);
    free(removal);
}

static void on_any_swept(void *owner, const struct error *unused) {
    struct removal *removal = owner;
    json_object *copy = copies_find(removal->copies, removal->id);
    struct error err;
    if (copy && !json_get(copy, "failure")) {
        waiters_join(&removal->copies->waiting, &removal->step, on_any_swept, removal);
        return;
    }
    error_format(&err, ERR_UNAVAILABLE, "%s. The gateway will try again",
                 json_get_text_or(copy, "failure", ""));
    op_end(&removal->op);
    removal->done(removal->owner, copy ? &err : NULL);
    op_free(&removal->op);
}

static void check_removal(void *owner) {
    on_any_swept(owner, NULL);
}

void copies_remove(struct copies *copies, struct op **slot, const char *id, op_done *done,
                   void *owner) {
    struct removal *removal = xalloc(sizeof *removal);
    *removal =
        (struct removal){ .copies = copies, .id = xstrdup(id), .done = done, .owner = owner };
    op_begin(&removal->op, slot, removal_free);
    if (copies_find(copies, removal->id))
        doom(copies, copies_find(copies, removal->id));
    look_soon(copies);
    timer_start(&removal->step, 0, check_removal, removal);
}

// Someone else has removed it, as `sidebox clean` and `docker volume prune --all` do.
void copies_note_volume_gone(struct copies *copies, const char *name) {
    json_object *copy =
        text_starts(name, VOLUME_PREFIX) ? copies_find(copies, name + strlen(VOLUME_PREFIX)) : NULL;
    if (text_is(json_get_text(copy, "state"), "ready")) {
        doom(copies, copy);
        look_soon(copies);
    }
}

int copies_open(struct copies *copies, struct error *err) {
    struct transaction *transaction = NULL;
    transaction_add(&transaction, "SELECT id, copy FROM kept_copies ORDER BY rowid", NULL);
    auto_json *rows = store_read_first(copies->store, transaction, err);
    copies->all = json_new_object();
    json_each (row, rows)
        json_set_shared(copies->all, json_get_text_or(row, "id", ""), json_get(row, "copy"));
    look_soon(copies);
    return rows ? 0 : -1;
}

void copies_close(struct copies *copies) {
    op_cancel(&copies->work);
    json_object_put(copies->all);
    free(copies->going);
}
