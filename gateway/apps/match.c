#include "gateway/apps/match.h"

#include <string.h>

#include "base/clone_name.h"

enum { NO_MATCH, BY_ID_PREFIX, BY_SERVICE, BY_SLOT, BY_NAME, BY_ID };
enum { FINISHED, CUT_OFF, LIVE, LIVELINESSES };

// Takes `part` and then `separator` from the front of *name, if they are there.
static bool skip(const char **name, const char *part, char separator) {
    if (!part || !*part || !text_starts(*name, part) || (*name)[strlen(part)] != separator)
        return false;
    *name += strlen(part) + 1;
    return true;
}

static int rank_of(const char *name, const struct app_entry *entry) {
    const char *id = entry->id, *service = entry->service;
    bool is_clone = clone_id_of(entry->name); // which only a name that says so can mean
    if (!*name)
        return is_clone ? NO_MATCH : BY_SERVICE;
    if (text_is(name, id))
        return BY_ID;
    if (text_is(name + (*name == '/'), entry->name))
        return BY_NAME;
    int otherwise = strlen(name) >= 4 && text_starts(id, name) ? BY_ID_PREFIX : NO_MATCH;
    if (!skip(&name, entry->project, '/') && is_clone)
        return otherwise;
    if (text_is(name, service))
        return BY_SERVICE;
    return skip(&name, service, '.') && text_is(name, entry->slot) ? BY_SLOT : otherwise;
}

// Finished tasks linger beside their successors, and Swarm starts a lost node's tasks again
// elsewhere, under the same slots. So each counts only when there is no livelier one.
static int liveliness_of(const struct app_entry *entry) {
    if (entry->is_finished)
        return FINISHED;
    return entry->is_task && entry->is_cut_off ? CUT_OFF : LIVE;
}

void match_free(struct match *match) {
    json_drop(&match->matches);
    match->count = 0;
}

void match_consider(struct match *match, const struct app_entry *entry) {
    const char *asked = match->name ? match->name : "", *at = strrchr(asked, '@');
    if (at && !text_is(at + 1, entry->node))
        return;
    auto_free char *bare = at ? xstrndup(asked, (size_t)(at - asked)) : NULL;
    bool is_meant = !match->name && match->is_meant && match->is_meant(match->owner, entry);
    int rank = is_meant ? BY_ID : rank_of(bare ? bare : asked, entry);
    if (rank == NO_MATCH || !key_reaches(match->key, entry->name))
        return;
    rank = LIVELINESSES * rank + liveliness_of(entry);
    if (rank > match->rank) {
        match_free(match);
        match->matches = json_new_object();
        match->best = *entry;
        match->rank = rank;
    }
    if (rank < match->rank || json_get(match->matches, entry->id))
        return;
    json_set_shared(match->matches, entry->id, entry->json);
    match->count++;
}

bool match_is_unique(const struct match *match) {
    int rank = match->rank / LIVELINESSES;
    const struct app_entry *entry = &match->best;
    return match->count == 1 && liveliness_of(entry) == LIVE &&
           (rank == BY_ID || (rank >= BY_SLOT && entry->is_task));
}

bool match_is_one_service(const struct match *match) {
    bool is_by_project = !match->name && match->rank / LIVELINESSES == BY_ID;
    json_each_member (member, is_by_project ? NULL : match->matches) {
        json_object *entry = json_member_value(member);
        if (!json_get(entry, "service"))
            return false;
        for (const char *const *name =
                 WORDS("service", "project", match->best.is_task ? NULL : "node");
             *name; name++)
            if (!json_object_equal(json_get(entry, *name), json_get(match->best.json, *name)))
                return false;
    }
    return match->count > 0;
}

int match_not_found(const char *name, struct error *err) {
    if (!name)
        return error_set(err, ERR_APP_NOT_FOUND,
                         "this key sees no app. An app is a container with the label "
                         "sandbox.enabled=true, or one that --include names");
    error_format(err, ERR_APP_NOT_FOUND, "there is no app '%.200s'", name);
    err->advice = ADVICE_LIST_APPS;
    return -1;
}

static void add_candidate(struct buf *list, const struct app_entry *entry, bool show_node) {
    buf_join(list, ", ", entry->name);
    if (show_node)
        buf_format(list, "@%s", entry->node);
    if (entry->is_task && entry->service && entry->slot)
        buf_format(list, " (%s.%s)", entry->service, entry->slot);
}

const struct app_entry *match_choose(const struct match *match, bool show_nodes,
                                     struct error *err) {
    size_t count = match->count, shown = 0;
    if (count == 1)
        return &match->best;
    if (!count) {
        match_not_found(match->name, err);
        return NULL;
    }
    auto_buf list = { 0 };
    json_each_member (member, match->matches) {
        struct app_entry entry = entry_of(json_member_value(member));
        if (list.length < 700 && ++shown)
            add_candidate(&list, &entry, show_nodes);
    }
    error_format(err, ERR_AMBIGUOUS_APP, "%zu apps %s: %s%s", count,
                 match->name ? "match" : "are open to this key", list.data,
                 shown < count ? ", and more" : "");
    err->advice = ADVICE_NAME_ONE_APP;
    return NULL;
}
