#include "gateway/apps/match.h"

#include <string.h>

enum { NO_MATCH, BY_ID_PREFIX, BY_SERVICE, BY_SLOT, BY_NAME, BY_ID };
enum { FINISHED, CUT_OFF, LIVE, LIVELINESSES };

json_object *match_entry(const char *id, const char *name, json_object *labels, bool has_exited,
                         const char *node) {
    json_object *entry = json_new_object();
    json_set_text(entry, "id", id);
    json_set_text(entry, "app", name);
    json_set_text(entry, "node", node);
    const char *service = json_get_text(labels, "com.docker.swarm.service.name");
    if (!service) {
        json_set_text(entry, "project", json_get_text(labels, "com.docker.compose.project"));
        json_set_text(entry, "service", json_get_text(labels, "com.docker.compose.service"));
        json_set_text(entry, "slot", json_get_text(labels, "com.docker.compose.container-number"));
        return entry;
    }
    // A task is named service.slot.id.
    const char *task = json_get_text_or(labels, "com.docker.swarm.task.name", "");
    const char *slot =
        text_starts(task, service) && task[strlen(service)] ? task + strlen(service) + 1 : "";
    json_set_text(entry, "service", service);
    json_set(entry, "slot", json_new_bytes(slot, strcspn(slot, ".")));
    json_set_bool(entry, "is_task", true);
    json_set_bool(entry, "finished", has_exited);
    return entry;
}

bool match_is_of_project(json_object *entry, const char *project) {
    const char *service = json_get_text(entry, "service");
    // A stack names its services stack_service.
    if (json_get_bool(entry, "is_task"))
        return text_starts(service, project) && service[strlen(project)] == '_';
    return text_is_any_case(json_get_text(entry, "project"), project);
}

// Takes `part` and then `separator` from the front of *name, if they are there.
static bool skip(const char **name, const char *part, char separator) {
    if (!part || !*part || !text_starts(*name, part) || (*name)[strlen(part)] != separator)
        return false;
    *name += strlen(part) + 1;
    return true;
}

static int rank_of(const char *name, json_object *entry) {
    const char *id = json_get_text(entry, "id"), *service = json_get_text(entry, "service");
    if (!*name)
        return BY_SERVICE;
    if (text_is(name, id))
        return BY_ID;
    if (text_is(name + (*name == '/'), json_get_text(entry, "app")))
        return BY_NAME;
    int otherwise = strlen(name) >= 4 && text_starts(id, name) ? BY_ID_PREFIX : NO_MATCH;
    skip(&name, json_get_text(entry, "project"), '/');
    if (text_is(name, service))
        return BY_SERVICE;
    return skip(&name, service, '.') && text_is(name, json_get_text(entry, "slot")) ? BY_SLOT
                                                                                    : otherwise;
}

// Finished tasks linger beside their successors, and Swarm starts a lost node's tasks again
// elsewhere, under the same slots. So each counts only when there is no livelier one.
static int liveliness_of(json_object *entry) {
    if (json_get_bool(entry, "finished"))
        return FINISHED;
    return json_get_bool(entry, "is_task") && json_get_bool(entry, "is_cut_off") ? CUT_OFF : LIVE;
}

void match_free(struct match *match) {
    json_drop(&match->matches);
    json_drop(&match->ids);
}

void match_consider(struct match *match, json_object *entry) {
    const char *asked = match->name ? match->name : "", *at = strrchr(asked, '@');
    if (at && !text_is(at + 1, json_get_text(entry, "node")))
        return;
    auto_free char *bare = at ? xstrndup(asked, (size_t)(at - asked)) : NULL;
    const char *id = json_get_text_or(entry, "id", "");
    bool is_meant = !match->name && match->is_meant && match->is_meant(match->owner, entry);
    int rank = is_meant ? BY_ID : rank_of(bare ? bare : asked, entry);
    if (rank == NO_MATCH || !key_reaches(match->key, json_get_text_or(entry, "app", "")))
        return;
    rank = LIVELINESSES * rank + liveliness_of(entry);
    if (rank > match->rank) {
        match_free(match);
        match->matches = json_new_array();
        match->ids = json_new_object();
        match->rank = rank;
    }
    if (rank < match->rank || json_get(match->ids, id))
        return;
    json_set_bool(match->ids, id, true);
    json_push(match->matches, json_object_get(entry));
}

bool match_is_unique(const struct match *match) {
    int rank = match->rank / LIVELINESSES;
    json_object *entry = json_at(match->matches, 0);
    return json_length(match->matches) == 1 && liveliness_of(entry) == LIVE &&
           (rank == BY_ID || (rank >= BY_SLOT && json_get_bool(entry, "is_task")));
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

static void add_candidate(struct buf *list, json_object *entry, bool show_node) {
    buf_join(list, ", ", json_get_text_or(entry, "app", ""));
    if (show_node)
        buf_format(list, "@%s", json_get_text_or(entry, "node", ""));
    if (json_get_bool(entry, "is_task"))
        buf_format(list, " (%s.%s)", json_get_text_or(entry, "service", ""),
                   json_get_text_or(entry, "slot", ""));
}

json_object *match_choose(const struct match *match, bool show_nodes, struct error *err) {
    size_t count = json_length(match->matches), shown = 0;
    if (count == 1)
        return json_at(match->matches, 0);
    if (!count) {
        match_not_found(match->name, err);
        return NULL;
    }
    auto_buf list = { 0 };
    while (shown < count && list.length < 700)
        add_candidate(&list, json_at(match->matches, shown++), show_nodes);
    error_format(err, ERR_AMBIGUOUS_APP, "%zu apps %s: %s%s", count,
                 match->name ? "match" : "are open to this key", list.data,
                 shown < count ? ", and more" : "");
    err->advice = ADVICE_NAME_ONE_APP;
    return NULL;
}
