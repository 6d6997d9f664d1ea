#include "gateway/history/setup.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "docker/inspect.h"
#include "gateway/filter/mask.h"

// Compose gives variables and mounts in another order each time.
static void set_sorted(json_object *setup, const char *key, json_object *list) {
    json_sort(list);
    json_set(setup, key, list);
}

static json_object *list_networks(json_object *container) {
    json_object *names = json_new_array();
    json_each_member (member, container_networks(container))
        json_push_text(names, json_member_key(member));
    json_sort(names);
    return names;
}

static char *join(json_object *texts) {
    struct buf joined = { 0 };
    json_each (text, texts)
        buf_join(&joined, ", ", json_object_get_string(text));
    return buf_take(&joined);
}

char *setup_networks(json_object *container) {
    auto_json *names = list_networks(container);
    return join(names);
}

static json_object *list_variables(json_object *config) {
    auto_json *last = json_new_object();
    json_object *variables = json_new_array();
    json_each (variable, json_get(config, "Env")) {
        const char *text = json_as_text(variable) ? json_as_text(variable) : "";
        auto_free char *name = xstrndup(text, strcspn(text, "="));
        json_set_text(last, name, text);
    }
    json_each_member (member, last)
        json_push(variables, json_object_get(json_member_value(member)));
    return variables;
}

static json_object *list_ports(json_object *host) {
    json_object *ports = json_new_array();
    json_each_member (member, json_get(host, "PortBindings"))
        json_each (binding, json_member_value(member)) {
            const char *address = json_get_text_or(binding, "HostIp", "");
            auto_free char *port =
                xformat("%s%s%s:%s", address, *address ? ":" : "",
                        json_get_text_or(binding, "HostPort", ""), json_member_key(member));
            json_push_text(ports, port);
        }
    return ports;
}

static void set_limit(json_object *setup, const char *key, int64_t limit) {
    if (limit > 0)
        json_set_int(setup, key, limit);
}

static void set_limits(json_object *setup, json_object *container) {
    json_object *host = json_get(container, "HostConfig");
    set_limit(setup, "memory", json_get_int(host, "Memory"));
    set_limit(setup, "pids", json_get_int(host, "PidsLimit"));
    set_limit(setup, "shm_size", json_get_int(host, "ShmSize"));
    if (container_cpu_limit(container) > 0)
        json_set_number(setup, "cpus", container_cpu_limit(container));
    json_each (limit, json_get(host, "Ulimits"))
        if (text_is(json_get_text(limit, "Name"), "nofile"))
            set_limit(setup, "open_files", json_get_int(limit, "Soft"));
}

json_object *setup_read(json_object *container, const char *digest) {
    json_object *setup = json_new_object(), *config = json_get(container, "Config"),
                *host = json_get(container, "HostConfig");
    json_set_shared(setup, "image", json_get(config, "Image"));
    json_set_shared(setup, "image_id", json_get(container, "Image"));
    json_set_text(setup, "image_digest", digest);
    json_set_shared(setup, "entrypoint", json_get(config, "Entrypoint"));
    json_set_shared(setup, "command", json_get(config, "Cmd"));
    json_set_shared(setup, "user", json_get(config, "User"));
    json_set_shared(setup, "working_dir", json_get(config, "WorkingDir"));
    json_set_shared(setup, "healthcheck", json_get(config, "Healthcheck"));
    json_set_bool(setup, "read_only", json_get_bool(host, "ReadonlyRootfs"));
    set_sorted(setup, "env", list_variables(config));
    set_limits(setup, container);
    set_sorted(setup, "mounts", container_describe_mounts(container));
    set_sorted(setup, "networks", list_networks(container));
    set_sorted(setup, "ports", list_ports(host));
    return setup;
}

// Two setups are compared as tables of fields. Each has its `value`, and how that is `shown`.

// Takes `shown`.
static void add_field(json_object *fields, const char *name, json_object *value, char *shown) {
    if (value && *shown) {
        json_object *field = json_set_object(fields, name);
        json_set_shared(field, "value", value);
        json_set_text(field, "shown", shown);
    }
    free(shown);
}

static char *show_plain(const struct masker *masker, json_object *value) {
    return json_is_array(value) ? join(value) : xstrdup(json_object_get_string(value));
}

static char *show_size(const struct masker *masker, json_object *value) {
    return xstrdup(units_format_size(json_object_get_int64(value)).text);
}

static char *show_health_check(const struct masker *masker, json_object *check) {
    auto_free char *test = mask_arguments(masker, json_get(check, "Test"));
    struct buf shown = { 0 };
    buf_add_text(&shown, test);
    for (const char *const *name = WORDS("Interval", "Timeout", "StartPeriod"); *name; name++)
        if (json_get_int(check, *name))
            buf_format(&shown, "; %s %s", *name,
                       units_format_duration(json_get_number(check, *name) / NANOSECONDS).text);
    if (json_get_int(check, "Retries"))
        buf_format(&shown, "; Retries %" PRId64, json_get_int(check, "Retries"));
    return buf_take(&shown);
}

static const struct {
    const char *name;
    char *(*show)(const struct masker *masker, json_object *value);
} whole_fields[] = {
    { "image", show_plain },        { "image_id", show_plain },
    { "image_digest", show_plain }, { "entrypoint", mask_arguments },
    { "command", mask_arguments },  { "user", show_plain },
    { "working_dir", show_plain },  { "read_only", show_plain },
    { "memory", show_size },        { "cpus", show_plain },
    { "pids", show_plain },         { "shm_size", show_size },
    { "open_files", show_plain },   { "healthcheck", show_health_check },
    { "networks", show_plain },     { "ports", show_plain },
};

static void add_variable(json_object *fields, const struct masker *masker, json_object *variable) {
    auto_free char *masked = mask_variable(masker, json_object_get_string(variable));
    size_t length = strcspn(masked, "=");
    auto_free char *name = xformat("env.%.*s", (int)length, masked);
    json_object *field = json_set_object(fields, name);
    json_set_shared(field, "value", variable);
    json_set_text(field, "shown", masked + length + (masked[length] == '='));
}

static void add_mount(json_object *fields, json_object *mount) {
    const char *source = json_get_text_or(mount, "source", json_get_text_or(mount, "options", ""));
    auto_free char *name = xformat("mounts.%s", json_get_text_or(mount, "path", ""));
    add_field(fields, name, mount,
              xformat("%s%s%s%s", json_get_text_or(mount, "type", ""), *source ? " " : "", source,
                      json_get_bool(mount, "read_only") ? ", read-only" : ""));
}

static json_object *tabulate(json_object *setup, const struct masker *masker) {
    json_object *fields = json_new_object();
    for (size_t i = 0; i < COUNT(whole_fields); i++) {
        json_object *value = json_get(setup, whole_fields[i].name);
        if (value)
            add_field(fields, whole_fields[i].name, value, whole_fields[i].show(masker, value));
    }
    json_each (mount, json_get(setup, "mounts"))
        add_mount(fields, mount);
    json_each (variable, json_get(setup, "env"))
        add_variable(fields, masker, variable);
    return fields;
}

static void learn_secrets(struct masker *masker, json_object *setup) {
    auto_json *container = json_new_object();
    json_set_shared(json_set_object(container, "Config"), "Env", json_get(setup, "env"));
    json_object *arguments = json_set_array(container, "Args");
    for (const char *const *part = WORDS("entrypoint", "command"); *part; part++)
        json_each (word, json_get(setup, *part))
            json_push(arguments, json_object_get(word));
    masker_learn(masker, container);
}

static void compare(json_object *differences, const char *name, json_object *from,
                    json_object *to) {
    if (json_object_equal(json_get(from, "value"), json_get(to, "value")))
        return;
    json_object *difference = json_push_object(differences);
    json_set_text(difference, "field", name);
    json_set(difference, "from", json_object_get(json_get(from, "shown")));
    json_set(difference, "to", json_object_get(json_get(to, "shown")));
}

json_object *setup_differences(json_object *before, json_object *after, bool has_tags) {
    auto_masker masker = { .has_tags = has_tags };
    learn_secrets(&masker, before);
    learn_secrets(&masker, after);
    auto_json *from = tabulate(before, &masker), *to = tabulate(after, &masker);
    json_object *differences = json_new_array();
    json_each_member (member, to)
        compare(differences, json_member_key(member), json_get(from, json_member_key(member)),
                json_member_value(member));
    json_each_member (member, from)
        if (!json_get(to, json_member_key(member)))
            compare(differences, json_member_key(member), json_member_value(member), NULL);
    return differences;
}

void setup_write_differences(struct buf *diff, json_object *differences) {
    json_each (item, differences) {
        auto_free char *line = xformat(
            "%s: %s: %s -> %s", json_get_text(item, "app"), json_get_text(item, "field"),
            json_get_text_or(item, "from", "(none)"), json_get_text_or(item, "to", "(none)"));
        buf_format(diff, "# %s\n", text_make_printable(line));
    }
}
