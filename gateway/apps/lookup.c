#include "gateway/apps/lookup.h"

#include "base/timer.h"
#include "gateway/apps/peer_apps.h"

struct lookup {
    struct op op;
    struct lookup_request request;
    char *name;
    struct op *listing, *asking;
    struct error listing_error;
    bool has_listed, has_asked;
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

    if (here && !lookup->has_listed)
        local_apps_refresh(lookup->request.local_apps, &lookup->listing, on_listed, lookup);
    if (at_peers && !lookup->has_asked && lookup->request.caller->sees_peers)
        peers_refresh(lookup->request.peers, &lookup->asking, lookup->request.caller->key,
                      lookup->request.caller->secret, on_asked, lookup);
    lookup->has_listed |= here;
    lookup->has_asked |= at_peers;
    return lookup->listing || lookup->asking;
}

// Where part of the world cannot be seen, "no such app" may be untrue.
static void explain_absence(const struct lookup *lookup, struct error *err) {
    auto_json *missing = lookup->request.caller->sees_peers
                             ? peers_unreachable(lookup->request.peers, lookup->request.caller->key)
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

// Without events, what we remember of this host may be old. That cannot matter if the one match is
// a peer's, under a name that no other host can have.
static bool doubts_local_apps(const struct match *match, const struct local_apps *local_apps) {
    bool is_settled_elsewhere = match_is_unique(match) && match->best.peer;
    return match->count != 1 || (!local_apps_is_current(local_apps) && !is_settled_elsewhere);
}

static bool doubts_peers(const struct match *match, const struct peers *peers) {
    return match->count != 1 || (!match_is_unique(match) && !peers_are_fresh(peers, match->key));
}

static void lookup_next(void *owner) {
    struct lookup *lookup = owner;
    if (lookup->listing || lookup->asking)
        return;
    const struct caller *caller = lookup->request.caller;
    const struct local_apps *local_apps = lookup->request.local_apps;
    const struct peers *peers = lookup->request.peers;
    auto_match match = { .name = lookup->name,
                         .key = caller->key,
                         .is_meant = lookup->request.is_meant,
                         .owner = lookup->request.owner };
    json_each_member (member, local_apps->entries) {
        struct app_entry entry = entry_of(json_member_value(member));
        match_consider(&match, &entry);
    }
    if (caller->sees_peers)
        peers_consider(peers, &match);

    if (refresh(lookup, doubts_local_apps(&match, local_apps), doubts_peers(&match, peers)))
        return;
    if (lookup->request.takes_any_replica && match_is_one_service(&match))
        match.count = 1;
    struct error err;
    const struct app_entry *entry = match_choose(&match, caller->sees_peers, &err);
    // A peer forwards a call for a Swarm slot because it takes the slot's live task to be here.
    // If only finished tasks are, "not found" makes it search the other nodes again.
    bool is_stale = entry && entry->is_finished && !text_is(lookup->name, entry->id);
    if (caller->is_proxied && (!entry || is_stale)) {
        match_not_found(lookup->name, &err);
        entry = NULL;
    }
    if (!entry && err.kind == ERR_APP_NOT_FOUND)
        explain_absence(lookup, &err);
    op_end(&lookup->op);
    lookup->request.done(lookup->request.owner, entry, entry ? NULL : &err);
    op_free(&lookup->op);
}

void lookup_start(struct op **slot, const struct lookup_request *request) {
    struct lookup *lookup = xalloc(sizeof *lookup);
    *lookup = (struct lookup){ .request = *request,
                               .name = request->name ? text_tidy(request->name) : NULL };
    op_begin(&lookup->op, slot, lookup_free);
    if (!refresh(lookup, request->afresh, request->afresh))
        timer_start(&lookup->listing, 0, lookup_next, lookup);
}
