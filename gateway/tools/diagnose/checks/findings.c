#include "gateway/tools/diagnose/checks/findings.h"

#include <string.h>

// These are public.
static const char *const names[FINDING_KINDS] = {
    [FINDING_OOM_KILLED] = "oom_killed",
    [FINDING_START_FAILED] = "start_failed",
    [FINDING_MISSING] = "missing",
    [FINDING_CRASH_LOOP] = "crash_loop",
    [FINDING_EXITED] = "exited",
    [FINDING_STOPPED] = "stopped",
    [FINDING_PAUSED] = "paused",
    [FINDING_DISK_FULL] = "disk_full",
    [FINDING_INODES_FULL] = "inodes_full",
    [FINDING_DESCRIPTOR_LIMIT] = "descriptor_limit",
    [FINDING_PROCESS_LIMIT] = "process_limit",
    [FINDING_MEMORY_LIMIT] = "memory_limit",
    [FINDING_DEPENDENCY_DOWN] = "dependency_down",
    [FINDING_OTHER_NETWORK] = "other_network",
    [FINDING_UNRESOLVED_HOST] = "unresolved_host",
    [FINDING_LOOPBACK_ONLY] = "loopback_only",
    [FINDING_NOT_LISTENING] = "not_listening",
    [FINDING_CANNOT_CONNECT] = "cannot_connect",
    [FINDING_STALE_ADDRESS] = "stale_address",
    [FINDING_BAD_CERTIFICATE] = "bad_certificate",
    [FINDING_NOT_WRITABLE] = "not_writable",
    [FINDING_ACCESS_DENIED] = "access_denied",
    [FINDING_BIND_REPLACED] = "bind_replaced",
    [FINDING_CPU_THROTTLED] = "cpu_throttled",
    [FINDING_UNHEALTHY] = "unhealthy",
    [FINDING_RESTARTED] = "restarted",
    [FINDING_LOG_ERRORS] = "log_errors",
    [FINDING_REQUEST_FAILED] = "request_failed",
    [FINDING_FILES_CHANGED] = "files_changed",
};

const char *finding_name(enum finding_kind kind) {
    return names[kind];
}

struct finding *findings_add(struct list *findings, const struct observations *of,
                             enum finding_kind kind, const char *format, ...) {
    struct finding *finding = xalloc(sizeof *finding);
    *finding = (struct finding){ .of = of, .app = xstrdup(container_name(of->app)), .kind = kind };
    va_list values;
    va_start(values, format);
    auto_free char *evidence = xvformat(format, values);
    va_end(values);
    buf_add_text(&finding->evidence, evidence);
    list_append(findings, &finding->node);
    return finding;
}

void findings_free(struct list *findings) {
    list_each (struct finding, finding, findings) {
        list_remove(&finding->node);
        free(finding->app);
        buf_free(&finding->evidence);
        free(finding);
    }
}

struct finding *findings_find(const struct list *findings, const char *app,
                              enum finding_kind kind) {
    list_each (struct finding, finding, findings)
        if (finding->kind == kind && finding_is_trouble(finding) && text_is(finding->app, app))
            return finding;
    return NULL;
}

static int rank_of(json_object *item) {
    int rank = 0;
    while (rank < FINDING_KINDS && !text_is(json_get_text(item, "kind"), names[rank]))
        rank++;
    return rank + (json_get_bool(item, "ended") ? 2 * FINDING_KINDS : 0);
}

// Of two alike, the one that follows a revision or a change is the likelier cause.
static int worst_first(const void *a, const void *b) {
    json_object *first = *(json_object *const *)a, *second = *(json_object *const *)b;
    int order = rank_of(first) - rank_of(second);
    order = order ? order : !json_get(first, "follows") - !json_get(second, "follows");
    for (const char *const *field = WORDS("app", "evidence"); !order && *field; field++)
        order = strcmp(json_get_text_or(first, *field, ""), json_get_text_or(second, *field, ""));
    return order;
}

static bool is_caused_by(json_object *item, json_object *cause) {
    json_object *named = json_get(item, "caused_by");
    return named && item != cause &&
           json_object_equal(json_get(named, "app"), json_get(cause, "app")) &&
           json_object_equal(json_get(named, "kind"), json_get(cause, "kind"));
}

static bool has_cause_among(json_object *item, json_object *items) {
    json_each (other, json_get(item, "caused_by") ? items : NULL)
        if (is_caused_by(item, other))
            return true;
    return false;
}

json_object *findings_order(json_object *items, size_t most) {
    json_object *ordered = json_new_array();
    auto_json *left = json_new_array();
    json_each (item, items)
        json_push(left, json_object_get(item));
    json_object_array_sort(left, worst_first);
    while (json_length(left) && json_length(ordered) < most) {
        size_t next = 0;
        while (next < json_length(left) && has_cause_among(json_at(left, next), left))
            next++;
        next %= json_length(left); // a peer's may go round in a circle
        json_push(ordered, json_object_get(json_at(left, next)));
        json_object_array_del_idx(left, next, 1);
    }
    return ordered;
}
