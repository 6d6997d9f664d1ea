#include "gateway/apps/lookup.h"

#include "base/timer.h"
#include "gateway/apps/match.h"

struct lookup {
    struct op op;
    const struct caller *caller;
    char *name;
    struct op *listing, *asking;
    struct error listing_error;
    bool has_listed, has_asked;
    lookup_done *done;
    void *owner;
};

static void lookup_free(struct op *op) {
    struct lookup *lookup = CONTAINER_OF(op, struct lookup, op);
    op_cancel(&lookup->listing);
    op_cancel(&lookup->asking);
    free(lookup->name);
    free(lookup);
}

static void lookup_next(void *owner);

static void on_listed(void *owner, const struct error *err) {
    struct lookup *lookup = owner;
    if (err)
        lookup->listing_error = *err;
    lookup_next(lookup);
}

static void on_asked(void *owner, const struct error *err) {
    lookup_next(owner);
}

// Returns whether there was anything left to refresh.
static bool refresh(struct lookup *lookup, bool here, bool at_peers) {
    struct gateway *gateway = lookup->caller->gateway;
    if (here && !lookup->has_listed)
        local_apps_refresh(&gateway->local_apps, &lookup->listing, on_listed, lookup);
    if (at_peers && !lookup->has_asked && caller_sees_peers(lookup->caller))
        peers_refresh(&gateway->peers, &lookup->asking, lookup->caller->key, lookup->caller->secret,
                      on_asked, lookup);
    lookup->has_listed |= here;
    lookup->has_asked |= at_peers;
    return lookup->listing || lookup->asking;
}

// Where part of the world cannot be seen, "no such app" may be untrue.
static void explain_absence(const struct lookup *lookup, struct error *err) {
    auto_json *missing =
        caller_sees_peers(lookup->caller)
            ? peers_unreachable(&lookup->caller->gateway->peers, lookup->caller->key)
            : NULL;
    json_object *first = json_at(missing, 0);
    if (lookup->listing_error.kind)
        error_format(err, ERR_UNAVAILABLE, "%s", lookup->listing_error.text);
    else if (first)
        error_format(
            err, ERR_UNAVAILABLE,
            "no reachable node has this app, and node %s cannot be reached: %s. Try again later",
            json_get_text(first, "node"), json_get_text(first, "error"));
}

static void lookup_next(void *owner) {
    struct lookup *lookup = owner;
    if (lookup->listing || lookup->asking)
        return;
    const struct caller *caller = lookup->caller;
    struct gateway *gateway = caller->gateway;
    struct match match = { .name = lookup->name, .key = caller->key };
    json_each_member (member, gateway->local_apps.entries)
        match_consider(&match, json_member_value(member));
    if (caller_sees_peers(caller))
        peers_consider(&gateway->peers, &match);
    auto_json *matches = match.matches;

    bool is_sure = json_length(matches) == 1, is_unique = match_is_unique(&match);
    bool is_here = is_sure && !json_get(json_at(matches, 0), "peer");
    if (refresh(lookup,
                !is_sure ||
                    (!local_apps_is_current(&gateway->local_apps) && (is_here || !is_unique)),
                !is_sure || (!is_unique && !peers_are_fresh(&gateway->peers, caller->key))))
        return;
    struct error err;
    json_object *entry = match_choose(&match, caller_sees_peers(caller), &err);
    // A peer that names a slot means its live task, and looks again if that is not here. Several
    // finished tasks are no ambiguity to it.
    bool is_stale =
        json_get_bool(entry, "finished") && !text_is(lookup->name, json_get_text(entry, "id"));
    if (caller->is_forwarded && (!entry || is_stale)) {
        match_not_found(lookup->name, &err);
        entry = NULL;
    }
    if (!entry && err.kind == ERR_APP_NOT_FOUND)
        explain_absence(lookup, &err);
    op_end(&lookup->op);
    lookup->done(lookup->owner, entry, entry ? NULL : &err);
    op_free(&lookup->op);
}

void lookup_start(struct op **slot, const struct caller *caller, const char *name, bool afresh,
                  lookup_done *done, void *owner) {
    struct lookup *lookup = xalloc(sizeof *lookup);
    *lookup = (struct lookup){
        .caller = caller, .name = name ? text_tidy(name) : NULL, .done = done, .owner = owner
    };
    op_begin(&lookup->op, slot, lookup_free);
    if (!refresh(lookup, afresh, afresh))
        timer_start(&lookup->listing, 0, lookup_next, lookup);
}
