#include "gateway/tools/diagnose/checks/causes.h"

#include "gateway/tools/diagnose/checks/dependencies.h"
#include "gateway/tools/diagnose/checks/errors.h"
#include "gateway/tools/diagnose/checks/suspects.h"

// These show that something is wrong, and not what.
static bool is_symptom(const struct finding *finding) {
    enum finding_kind kind = finding->kind;
    return kind == FINDING_CRASH_LOOP || kind == FINDING_EXITED || kind == FINDING_UNHEALTHY ||
           kind == FINDING_LOG_ERRORS || kind == FINDING_REQUEST_FAILED ||
           (kind == FINDING_NOT_LISTENING && !json_length(finding->of->listeners));
}

// These are true of many an app that fails for another reason.
static bool is_weak(const struct finding *finding) {
    return finding->stands_alone || finding->kind == FINDING_FILES_CHANGED ||
           finding->kind == FINDING_CPU_THROTTLED || finding->kind == FINDING_MEMORY_LIMIT;
}

static bool is_cause(const struct finding *finding) {
    return !is_symptom(finding) && !is_weak(finding) && finding->kind != FINDING_STOPPED;
}

static bool is_failure(const struct finding *finding) {
    return !is_weak(finding) && finding->kind != FINDING_LOG_ERRORS;
}

static bool has_own_errors(const struct finding *finding) {
    json_each (group, finding->kind == FINDING_LOG_ERRORS ? finding->of->errors : NULL)
        if (!json_get_bool(group, "is_hearsay"))
            return true;
    return false;
}

static bool leads_to(const struct finding *finding, const struct finding *end) {
    while (finding && finding != end)
        finding = finding->cause;
    return finding;
}

// Lends the worst finding of an app that passes a test, and could be this one's cause.
static const struct finding *find(const struct finding *effect, const char *app,
                                  bool (*passes)(const struct finding *finding)) {
    const struct finding *worst = NULL;
    list_each (struct finding, finding, effect->node.list)
        if (finding_is_trouble(finding) && text_is(finding->app, app) && passes(finding) &&
            !leads_to(finding, effect) && (!worst || finding->kind < worst->kind))
            worst = finding;
    return worst;
}

static bool errors_name(const struct observations *seen, json_object *other) {
    json_each (group, seen->errors) {
        const char *line = json_get_text(group, "text");
        if (log_status_of(line))
            continue;
        json_each_member (member, container_networks(other))
            if (clue_names(line, json_get_text_or(json_member_value(member), "IPAddress", "")))
                return true;
        if (clue_names(line, container_name(other)) ||
            clue_names(line, compose_label(other, "service")))
            return true;
    }
    return false;
}

// An app with no errors of its own may be a proxy, whose upstreams are in its files.
static bool may_rest_on(const struct finding *effect, const struct observations *other) {
    const struct observations *seen = effect->of;
    const struct finding *errors =
        findings_find(effect->node.list, effect->app, FINDING_LOG_ERRORS);
    bool has_own = errors && has_own_errors(errors);
    bool is_answering =
        effect->kind == FINDING_REQUEST_FAILED || effect->kind == FINDING_LOG_ERRORS;
    bool needs_it = dependencies_declare(seen->app, compose_label(other->app, "service")) ||
                    dependencies_name(seen->dependencies, other->app);
    bool is_needed = dependencies_declare(other->app, compose_label(seen->app, "service")) ||
                     dependencies_name(other->dependencies, seen->app);
    return !is_needed &&
           (errors_name(seen, other->app) ||
            (needs_it && (!has_own || errors_find(seen->errors, CLUE_NO_CONNECTION))) ||
            (is_answering && !has_own));
}

static const struct finding *find_upstream(const struct finding *effect,
                                           bool (*passes)(const struct finding *finding)) {
    const struct finding *worst = NULL;
    each_of_project (other, effect->of) {
        const struct finding *found =
            other != effect->of ? find(effect, container_name(other->app), passes) : NULL;
        if (found && (!worst || found->kind < worst->kind) && may_rest_on(effect, other))
            worst = found;
    }
    return worst;
}

static bool is_down(const struct finding *finding) {
    return finding->kind <= FINDING_PAUSED;
}

static bool is_broken(const struct finding *finding) {
    return is_cause(finding) || is_down(finding);
}

static const struct finding *cause_of(const struct finding *effect) {
    if (effect->about)
        return find(effect, effect->about, is_failure);
    if (!is_symptom(effect))
        return NULL;
    const struct finding *cause = find(effect, effect->app, is_cause);
    cause = cause ? cause : find_upstream(effect, is_broken);
    if (cause || is_down(effect))
        return cause;
    cause = find(effect, effect->app, is_down);
    if (cause || has_own_errors(effect))
        return effect->kind == FINDING_LOG_ERRORS ? NULL : cause;
    cause = find(effect, effect->app, has_own_errors);
    cause =
        cause || effect->kind == FINDING_UNHEALTHY ? cause : find_upstream(effect, has_own_errors);
    return cause ? cause
           : effect->kind == FINDING_LOG_ERRORS
               ? findings_find(effect->node.list, effect->app, FINDING_REQUEST_FAILED)
               : NULL;
}

void causes_join(struct list *findings) {
    // What names another app is surer than what is inferred, and so is joined first.
    for (int names_another = 1; names_another >= 0; names_another--)
        list_each (struct finding, finding, findings)
            if (finding_is_trouble(finding) && (finding->about != NULL) == names_another)
                finding->cause = cause_of(finding);
    list_each (struct finding, finding, findings)
        if (finding_is_trouble(finding) && !finding->cause)
            suspects_add(finding);
}
