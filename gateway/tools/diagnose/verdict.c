#include "gateway/tools/diagnose/verdict.h"

#include "base/timestamp.h"
#include "base/units.h"
#include "docker/inspect.h"

json_object *verdict_findings(const struct observations *seen) {
    static check *const checks[] = {
        check_exit,        check_restarts,       check_health,        check_logs,
        check_cpu,         check_memory,         check_processes,     check_descriptors,
        check_disks,       check_ports,          check_dependencies,  check_stale_addresses,
        check_permissions, check_replaced_binds, check_changed_files,
    };
    struct findings findings = { json_new_array(), seen->app };
    for (size_t i = 0; i < COUNT(checks); i++)
        checks[i](seen, &findings);
    return findings.items;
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

char *verdict_summary(const struct observations *seen) {
    json_object *app = seen->app, *resources = json_get(seen->usage, "resources"),
                *memory = json_get(resources, "memory");
    const char *health = json_get_text(json_get(json_get(app, "State"), "Health"), "Status");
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
    return buf_take(&line);
}
