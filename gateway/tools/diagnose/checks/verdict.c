#include "gateway/tools/diagnose/checks/verdict.h"

#include "gateway/tools/diagnose/checks/advice.h"
#include "gateway/tools/diagnose/checks/causes.h"
#include "gateway/tools/diagnose/checks/checks.h"
#include "gateway/tools/diagnose/checks/missing.h"
#include "gateway/tools/diagnose/checks/standing.h"

void verdict_find(struct list *all, json_object *removed, struct list *findings) {
    static check *const checks[] = {
        check_exit,         check_restarts,    check_health,         check_logs,
        check_requests,     check_cpu,         check_memory,         check_processes,
        check_descriptors,  check_disks,       check_ports,          check_stale_addresses,
        check_certificates, check_permissions, check_replaced_binds, check_changed_files,
        check_dependencies,
    };
    standing_judge(all);
    list_each (struct observations, seen, all)
        errors_judge(seen);
    for (size_t i = 0; i < COUNT(checks); i++)
        list_each (struct observations, seen, all)
            checks[i](seen, findings);
    missing_check(all, removed, findings);
    causes_join(findings);
}

json_object *verdict_describe(const struct finding *finding) {
    json_object *item = json_new_object();
    json_set_text(item, "app", finding->app);
    json_set_text(item, "kind", finding_name(finding->kind));
    json_set_text(item, "evidence", buf_text(&finding->evidence));
    if (finding->has_ended)
        json_set_bool(item, "ended", true);
    if (finding->cause) {
        json_object *cause = json_set_object(item, "caused_by");
        json_set_text(cause, "app", finding->cause->app);
        json_set_text(cause, "kind", finding_name(finding->cause->kind));
    }
    json_object *follows = finding->follows ? json_set_object(item, "follows") : NULL;
    for (const char *const *name = WORDS("app", "revision", "change_id"); follows && *name; name++)
        json_set_shared(follows, *name, json_get(finding->follows, *name));
    advice_describe(item, finding);
    return item;
}

static void add_ports(struct buf *line, json_object *listeners) {
    auto_strings ports = { 0 };
    json_each (listener, listeners) {
        struct units_text port = units_format_count(json_get_int(listener, "port"));
        if (!text_is(json_get_text(listener, "protocol"), "tcp") ||
            strings_have(&ports, port.text) || ports.count == 8)
            continue;
        buf_format(line, "%s%s", ports.count ? " " : ", listening on ", port.text);
        strings_add(&ports, port.text);
    }
}

static void add_remarks(struct buf *line, const struct observations *seen,
                        const struct list *findings) {
    list_each (struct finding, finding, findings)
        if (finding->of == seen && finding->is_remark && line->length < 600)
            buf_format(line, ". Perhaps harmless: %s (%.200s)", finding_name(finding->kind),
                       buf_text(&finding->evidence));
}

char *verdict_summary(const struct observations *seen, const struct list *findings) {
    json_object *app = seen->app, *resources = json_get(seen->usage, "resources"),
                *memory = json_get(resources, "memory");
    const char *health = container_health_status(app);
    struct buf line = { 0 };
    buf_format(&line, "%s: %s", container_name(app), state_name(container_state(app)));
    if (!state_is_up(container_state(app))) {
        buf_format(&line, ", exit code %d", container_exit_code(app));
        return buf_take(&line);
    }
    buf_format(&line, " for %s%s%s", observations_age(seen, container_time(app, "StartedAt")).text,
               health ? ", " : "", health ? health : "");
    if (memory)
        buf_format(&line, ", %.2f CPUs, memory %s",
                   json_get_number(json_get(resources, "cpu"), "used"),
                   units_format_size(json_get_int(memory, "used")).text);
    if (json_get(memory, "limit"))
        buf_format(&line, " of %s", units_format_size(json_get_int(memory, "limit")).text);
    add_ports(&line, seen->listeners);
    add_remarks(&line, seen, findings);
    return buf_take(&line);
}
