#include "gateway/tools/diagnose/outcome.h"

#include <string.h>

#include "gateway/tools/diagnose/checks/findings.h"

enum { MAX_FINDINGS = 30, LONGEST_CAUSE = 160 };

static const char *const verdict_names[] = { "ok", "unknown", "broken", NULL };

void outcome_begin(json_object *result) {
    json_set_text(result, "verdict", verdict_names[VERDICT_OK]);
    json_set_array(result, "projects");
    json_set_array(result, "findings");
    json_set_array(result, "apps");
}

static enum verdict verdict_of(json_object *object) {
    int verdict = VERDICT_UNKNOWN;
    units_parse_choice(json_get_text_or(object, "verdict", ""), verdict_names, &verdict,
                       &(struct error){ 0 });
    return (enum verdict)verdict;
}

static void worsen(json_object *object, enum verdict verdict) {
    if (!json_get(object, "verdict") || verdict > verdict_of(object))
        json_set_text(object, "verdict", verdict_names[verdict]);
}

// Lends the item of `projects`, which is added if need be.
static json_object *group_of(json_object *result, const char *project, const char *app) {
    const char *key = project ? "project" : "app", *name = project ? project : app;
    json_each (group, json_get(result, "projects"))
        if (text_is(json_get_text(group, key), name))
            return group;
    json_object *group = json_push_object(json_get(result, "projects"));
    json_set_text(group, key, name);
    return group;
}

void outcome_add_verdict(json_object *result, const char *project, const char *app,
                         enum verdict verdict) {
    json_object *group = group_of(result, project, app);
    worsen(group, verdict);
    worsen(result, verdict);
    json_set_bool(json_get(group, "members") ? json_get(group, "members")
                                             : json_set_object(group, "members"),
                  app, true);
}

// Two gateways of one host report the same.
void outcome_add_peer(json_object *result, json_object *peer) {
    json_each (finding, json_get(peer, "findings"))
        if (json_is_object(finding))
            json_push_new(json_get(result, "findings"), finding);
    json_each (line, json_get(peer, "apps"))
        if (json_as_text(line))
            json_push_new(json_get(result, "apps"), line);
    json_each (theirs, json_get(peer, "projects")) {
        json_object *ours =
            group_of(result, json_get_text(theirs, "project"), json_get_text_or(theirs, "app", ""));
        worsen(ours, verdict_of(theirs));
        worsen(result, verdict_of(theirs));
        json_set_text(ours, "cause", json_get_text(theirs, "cause"));
    }
}

static void set_cause(json_object *group, json_object *findings) {
    json_each (finding, verdict_of(group) == VERDICT_BROKEN ? findings : NULL) {
        const char *app = json_get_text_or(finding, "app", ""),
                   *evidence = json_get_text_or(finding, "evidence", "");
        if (json_get(json_get(group, "members"), app) && !json_get_bool(finding, "ended")) {
            json_set_format(group, "cause", "%s: %s. %.*s", app,
                            json_get_text_or(finding, "kind", ""),
                            (int)MIN(strcspn(evidence, "\n"), LONGEST_CAUSE), evidence);
            break;
        }
    }
    json_object_object_del(group, "members");
}

static int broken_first(const void *a, const void *b) {
    json_object *first = *(json_object *const *)a, *second = *(json_object *const *)b;
    int order = (int)verdict_of(second) - (int)verdict_of(first);
    return order ? order : strcmp(json_line(first), json_line(second));
}

// Of a node that does not answer, it is not known which projects it has a part of.
size_t outcome_end(json_object *result) {
    size_t count = json_length(json_get(result, "findings"));
    json_object *findings = findings_order(json_get(result, "findings"), MAX_FINDINGS);
    json_set(result, "findings", findings);
    bool lacks_nodes = json_get(result, "unreachable");
    json_each (group, json_get(result, "projects")) {
        worsen(group, lacks_nodes && json_get(group, "project") ? VERDICT_UNKNOWN : VERDICT_OK);
        set_cause(group, findings);
    }
    worsen(result,
           lacks_nodes || !json_length(json_get(result, "apps")) ? VERDICT_UNKNOWN : VERDICT_OK);
    json_object_array_sort(json_get(result, "projects"), broken_first);
    json_sort(json_get(result, "apps"));
    return count - json_length(findings);
}
