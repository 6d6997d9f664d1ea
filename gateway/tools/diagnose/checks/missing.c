#include "gateway/tools/diagnose/checks/missing.h"

#include "gateway/api/entry.h"
#include "gateway/tools/diagnose/checks/dependencies.h"
#include "gateway/tools/diagnose/checks/errors.h"

static const int64_t DAY = 86400 * NANOSECONDS;

static bool needs(const struct observations *seen, const struct app_entry *gone) {
    json_each (dependency, seen->dependencies)
        if (text_is_one_of(json_get_text(dependency, "host"), WORDS(gone->service, gone->name)))
            return true;
    json_each (group, seen->errors)
        if (clue_names(json_get_text(group, "text"), gone->service))
            return true;
    return dependencies_declare(seen->app, gone->service);
}

// The name that does not resolve is then no mistake of its own.
static void join_unresolved(struct list *findings, const struct finding *missing,
                            const struct app_entry *gone) {
    list_each (struct finding, finding, findings)
        if (finding->kind == FINDING_UNRESOLVED_HOST &&
            observations_share_project(finding->of, missing->of) &&
            (clue_names(finding->evidence.data, gone->service) ||
             clue_names(finding->evidence.data, gone->name))) {
            finding->about = missing->app;
            finding->is_remark = false;
        }
}

// If the project has been deployed since, or has done without it for a day, it is not wanted. That
// is also likely if it was stopped first, as compose does with one that has left its file.
static void check_one(struct list *all, json_object *json, struct list *findings) {
    struct app_entry gone = entry_of(json);
    int64_t removed = json_get_int(json, "removed");
    const struct observations *any = NULL, *user = NULL;
    bool is_dropped = false;
    list_each (struct observations, seen, all) {
        if (!gone.service ||
            !text_is(container_project(seen->app), gone.project ? gone.project : ""))
            continue;
        is_dropped |=
            removed && (container_created(seen->app) > removed || seen->now - removed > DAY);
        user = needs(seen, &gone) ? seen : user;
        any = seen;
    }
    if (!any || json_get_bool(json, "had_finished") || (is_dropped && !user))
        return;
    struct finding *finding =
        findings_add(findings, any, FINDING_MISSING,
                     "The project had a service %s, whose container was removed %s ago.",
                     gone.service, observations_age(any, removed ? removed : any->now).text);
    xreplace(&finding->app, xstrdup(gone.name));
    finding->is_remark = !user && json_get_bool(json, "was_stopped");
    if (user)
        buf_format(&finding->evidence, " %s still needs it.", container_name(user->app));
    join_unresolved(findings, finding, &gone);
}

void missing_check(struct list *all, json_object *removed, struct list *findings) {
    json_each (json, removed)
        check_one(all, json, findings);
}
