#include "gateway/sandbox/swaps.h"

#include "base/path.h"
#include "base/timer.h"
#include "common/wire/paths.h"
#include "common/wire/vm.h"
#include "reconcile/plan/binds.h"

enum { ANSWER_SECONDS = 10, SCOUT_SECONDS = 30, MAX_TRIES = 3 };

struct swaps {
    struct op op;
    struct sessions *sessions;
    struct swaps_request request;
    struct op *step, *deadline;
    struct session *scout;
    json_object *exposed; // each gains the `origin` of its source and the `outer_origin`
    size_t next;
    int tries;
};

static void swaps_free(struct op *op) {
    struct swaps *swaps = CONTAINER_OF(op, struct swaps, op);
    op_cancel(&swaps->step);
    op_cancel(&swaps->deadline);
    session_release(swaps->scout);
    json_object_put(swaps->exposed);
    free(swaps);
}

static void swaps_end(struct swaps *swaps, const struct error *err) {
    op_end(&swaps->op);
    swaps->request.done(swaps->request.owner, json_length(swaps->exposed), err);
    op_free(&swaps->op);
}

static void give_up(struct swaps *swaps, const struct error *cause) {
    struct error err;
    error_format(&err, ERR_UNAVAILABLE, "it is not known where the app's binds lead: %s",
                 cause->text);
    swaps_end(swaps, &err);
}

static void refuse(struct swaps *swaps, json_object *bind, const char *how, const char *remedy) {
    struct error err;
    error_format(&err, ERR_FORBIDDEN,
                 "the app's bind at %.200s %s the writable folder %.200s that holds its source, "
                 "%.200s, so it could show any part of the host. %s",
                 json_get_text(bind, "path"), how, json_get_text(bind, "outer"),
                 json_get_text(bind, "source"), remedy);
    swaps_end(swaps, &err);
}

// Lends the path at which the session's container has this bind as a mount of its own, or NULL.
static const char *find_point(const struct swaps *swaps, json_object *bind) {
    const struct blueprint *blueprint = swaps->request.blueprint;
    const struct mount *mount = mounts_at_path(&blueprint->mounts, json_get_text(bind, "path"));
    // Under gVisor or Kata the table of mounts is not the host's.
    if (!swaps->request.mounted_in || blueprint->spec.runtime)
        return NULL;
    return roles[blueprint->role].joins_processes ? mount->path
           : mount->is_indirect                   ? NULL
                                                  : mount->target;
}

static bool lies_within_outer(json_object *bind, const char *origin) {
    const char *outer = json_get_text(bind, "outer_origin");
    return (outer && path_within(origin, outer) && !text_is(origin, outer)) ||
           (*origin && text_is(origin, json_get_text(bind, "origin")));
}

// Each must be a mount of its own, or a link could show a sound one in place of the swapped one.
static void on_mounts(void *owner, const struct link_reply *reply, const struct error *err) {
    struct swaps *swaps = owner;
    struct wire_view rest = reply->fields;
    auto_strings seen = { 0 };
    if (err) {
        give_up(swaps, err);
        return;
    }
    json_each (bind, swaps->exposed) {
        if (!json_get_bool(bind, "is_asked"))
            continue;
        struct wire_view item = wire_next(&rest, TAG_ITEM);
        auto_free char *origin = wire_text(item, TAG_NAME), *point = wire_text(item, TAG_PATH);
        if (!wire_number(item, TAG_INODE) || strings_have(&seen, point) ||
            !lies_within_outer(bind, origin)) {
            refuse(swaps, bind, "was mounted through a link that led out of",
                   "The owner must make sure that the source is no link, and restart the app");
            return;
        }
        strings_add(&seen, point);
    }
    swaps_end(swaps, NULL);
}

static void ask_for_mounts(struct swaps *swaps) {
    const struct blueprint *blueprint = swaps->request.blueprint;
    auto_wire fields = { 0 };
    json_each (bind, swaps->exposed) {
        const char *point = json_get_bool(bind, "is_scouted") ? find_point(swaps, bind) : NULL;
        auto_free char *path =
            point ? xformat("%s%s", blueprint->spec.is_vm ? VM_PATH_SHARED : "", point) : NULL;
        json_set_bool(bind, "is_asked", path);
        wire_put_text(&fields, TAG_PATH, path);
    }
    if (!fields.length) {
        swaps_end(swaps, NULL);
        return;
    }
    wire_put_number(&fields, TAG_IN_APP, roles[blueprint->role].joins_processes);
    session_ask(swaps->request.mounted_in, "", &swaps->step, WIRE_ORIGINS, &fields, ANSWER_SECONDS,
                on_mounts, swaps);
}

static void scout_next(struct swaps *swaps);

static void note_origin(json_object *bind, const char *name, struct wire_view item) {
    auto_free char *origin = wire_text(item, TAG_NAME);
    json_set_text(bind, name, *origin ? origin : NULL);
}

static void on_scouted(void *owner, const struct link_reply *reply, const struct error *err) {
    struct swaps *swaps = owner;
    json_object *bind = json_at(swaps->exposed, swaps->next);
    // A scout leaves when it has been idle, perhaps just now.
    if (err) {
        if (err->kind == ERR_DISCONNECTED && ++swaps->tries < MAX_TRIES)
            scout_next(swaps);
        else
            give_up(swaps, err);
        return;
    }
    struct wire_view rest = reply->fields, outer = wire_next(&rest, TAG_ITEM),
                     source = wire_next(&rest, TAG_ITEM);
    auto_free char *real = wire_text(source, TAG_PATH),
                   *top = xformat(PATH_SCOUTED "%s", json_get_text(bind, "outer"));
    bool stays_within = *real && path_within(real, top);
    if (swaps->request.checks_sources && !stays_within) {
        refuse(swaps, bind, "now leads through a link out of",
               "Put the real folder or file back; or the owner can bind the link's target itself");
        return;
    }
    json_set_bool(bind, "is_scouted", true);
    note_origin(bind, "outer_origin", outer);
    if (stays_within && !text_is(real, top))
        note_origin(bind, "origin", source);
    swaps->next++;
    scout_next(swaps);
}

static void on_scout_ready(void *owner, const struct error *err) {
    struct swaps *swaps = owner;
    json_object *bind = json_at(swaps->exposed, swaps->next);
    // An app that can have no sandbox gives no key a way to write there.
    if (err && !text_is(swaps->scout->app_id, swaps->request.app_id) &&
        swaps->scout->is_ruled_out) {
        swaps->next++;
        scout_next(swaps);
        return;
    }
    if (err) {
        give_up(swaps, err);
        return;
    }
    auto_wire fields = { 0 };
    for (const char *const *name = WORDS("outer", "source"); *name; name++) {
        auto_free char *path = xformat(PATH_SCOUTED "%s", json_get_text(bind, *name));
        wire_put_text(&fields, TAG_PATH, path);
    }
    session_ask(swaps->scout, "", &swaps->step, WIRE_ORIGINS, &fields, ANSWER_SECONDS, on_scouted,
                swaps);
}

static void on_scout_at_hand(void *owner) {
    on_scout_ready(owner, NULL);
}

static void scout_next(struct swaps *swaps) {
    json_object *bind;
    while ((bind = json_at(swaps->exposed, swaps->next)) && !swaps->request.checks_sources &&
           !find_point(swaps, bind))
        swaps->next++;
    if (!bind) {
        ask_for_mounts(swaps);
        return;
    }
    struct session *before = swaps->scout;
    swaps->scout = session_use(swaps->sessions, json_get_text(bind, "app"), ROLE_SCOUT);
    session_release(before);
    if (session_is_ready(swaps->scout))
        timer_start(&swaps->step, 0, on_scout_at_hand, swaps);
    else
        session_prepare(swaps->scout, &swaps->step, GOAL_CONVERGE, on_scout_ready, swaps);
}

static void on_listed(void *owner, const struct error *err) {
    struct swaps *swaps = owner;
    if (err) {
        give_up(swaps, err);
        return;
    }
    if (!policy_allows(swaps->sessions->site->policy, "host-reach"))
        swaps->exposed =
            binds_find_exposed(swaps->sessions->host_binds.all, &swaps->request.blueprint->mounts,
                               swaps->request.app_id);
    scout_next(swaps);
}

static void on_no_bind(void *owner) {
    swaps_end(owner, NULL);
}

static void on_late(void *owner) {
    give_up(owner, &(struct error){ ERR_UNAVAILABLE, "the scout did not answer in time" });
}

void swaps_check_session(struct session *session, struct op **slot, session_binds_done *done) {
    swaps_check(session->sessions, slot,
                &(struct swaps_request){ session->app_id, session->blueprint,
                                         .checks_sources = roles[session->role].joins_processes,
                                         .mounted_in = session->has_sound_mounts ? NULL : session,
                                         done, session });
}

void swaps_check(struct sessions *sessions, struct op **slot, const struct swaps_request *request) {
    struct swaps *swaps = xalloc(sizeof *swaps);
    *swaps = (struct swaps){ .sessions = sessions, .request = *request };
    op_begin(&swaps->op, slot, swaps_free);
    timer_start(&swaps->deadline, SCOUT_SECONDS, on_late, swaps);
    if (mounts_have_host_path(&request->blueprint->mounts))
        host_binds_await(&sessions->host_binds, &swaps->step, on_listed, swaps);
    else
        timer_start(&swaps->step, 0, on_no_bind, swaps);
}
