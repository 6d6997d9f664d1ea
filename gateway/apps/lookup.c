#include "gateway/apps/lookup.h"

#include "base/timer.h"
#include "gateway/apps/match.h"

struct search {
    struct op op;
    const struct caller *caller;
    char *name;
    struct op *listing, *asking;
    struct error listing_error;
    bool has_listed, has_asked;
    search_done *done;
    void *owner;
};

static void search_free(struct op *op) {
    struct search *search = CONTAINER_OF(op, struct search, op);
    op_cancel(&search->listing);
    op_cancel(&search->asking);
    free(search->name);
    free(search);
}

static void look(void *owner);

static void on_listed(void *owner, const struct error *err) {
    struct search *search = owner;
    if (err)
        search->listing_error = *err;
    look(search);
}

static void on_asked(void *owner, const struct error *err) {
    look(owner);
}

// Returns whether there was anything left to refresh.
static bool refresh(struct search *search, bool here, bool at_peers) {
    struct gateway *gateway = search->caller->gateway;
    if (here && !search->has_listed)
        directory_refresh(&gateway->directory, &search->listing, on_listed, search);
    if (at_peers && !search->has_asked && caller_sees_peers(search->caller))
        peers_refresh(&gateway->peers, &search->asking, search->caller->key, search->caller->secret,
                      on_asked, search);
    search->has_listed |= here;
    search->has_asked |= at_peers;
    return search->listing || search->asking;
}

// Where part of the world cannot be seen, "no such app" may be untrue.
static void doubt_absence(const struct search *search, struct error *err) {
    auto_json *missing =
        caller_sees_peers(search->caller)
            ? peers_unreachable(&search->caller->gateway->peers, search->caller->key)
            : NULL;
    json_object *first = json_at(missing, 0);
    if (search->listing_error.kind)
        error_format(err, ERR_UNAVAILABLE, "%s", search->listing_error.text);
    else if (first)
        error_format(
            err, ERR_UNAVAILABLE,
            "no reachable node has this app, and node %s cannot be reached: %s. Try again later",
            json_get_text(first, "node"), json_get_text(first, "error"));
}

static void look(void *owner) {
    struct search *search = owner;
    if (search->listing || search->asking)
        return;
    const struct caller *caller = search->caller;
    struct gateway *gateway = caller->gateway;
    struct name_search names = { .name = search->name, .key = caller->key };
    json_each_member (member, gateway->directory.entries)
        names_consider(&names, json_member_value(member));
    if (caller_sees_peers(caller))
        peers_consider(&gateway->peers, &names);
    auto_json *matches = names.matches;

    bool is_sure = json_length(matches) == 1, is_unique = names_is_unique(&names);
    bool is_here = is_sure && !json_get(json_at(matches, 0), "peer");
    if (refresh(search,
                !is_sure || (!directory_is_current(&gateway->directory) && (is_here || !is_unique)),
                !is_sure || (!is_unique && !peers_are_fresh(&gateway->peers, caller->key))))
        return;
    struct error err;
    json_object *entry = names_choose(&names, caller_sees_peers(caller), &err);
    // A peer that names a slot means its live task, and looks again if that is not here. Several
    // finished tasks are no ambiguity to it.
    bool is_stale =
        json_get_bool(entry, "finished") && !text_is(search->name, json_get_text(entry, "id"));
    if (caller->is_forwarded && (!entry || is_stale)) {
        names_not_found(search->name, &err);
        entry = NULL;
    }
    if (!entry && err.kind == ERR_APP_NOT_FOUND)
        doubt_absence(search, &err);
    op_end(&search->op);
    search->done(search->owner, entry, entry ? NULL : &err);
    search_free(&search->op);
}

void search_start(struct op **slot, const struct caller *caller, const char *name, bool afresh,
                  search_done *done, void *owner) {
    struct search *search = xalloc(sizeof *search);
    *search = (struct search){
        .caller = caller, .name = name ? text_tidy(name) : NULL, .done = done, .owner = owner
    };
    op_begin(&search->op, slot, search_free);
    if (!refresh(search, afresh, afresh))
        timer_start(&search->listing, 0, look, search);
}
