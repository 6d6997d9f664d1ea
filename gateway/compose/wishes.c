#include "gateway/compose/wishes.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "gateway/compose/render.h"

enum { MAX_CONFIG_VALUES = 200000, MILLISECOND = 1000000 };

json_object *wishes_read_config(const char *output, size_t length) {
    auto_buf text = { 0 };
    json_object *config = NULL;
    for (size_t i = 0; i < length; i++) {
        i += output[i] == '$' && i + 1 < length && output[i + 1] == '$';
        buf_add_char(&text, output[i]);
    }
    json_parse(buf_text(&text), text.length, MAX_CONFIG_VALUES, &config, &(struct error){ 0 });
    return config;
}

json_object *wishes_service(json_object *config, json_object *wish) {
    return json_get(json_get(config, "services"), json_get_text_or(wish, "service", ""));
}

json_object *wishes_mount_at(json_object *service, const char *path) {
    json_each (mount, json_get(service, "volumes"))
        if (path && text_is(json_get_text(mount, "target"), path))
            return mount;
    return NULL;
}

// Compose prints sizes in bytes, and times in a form of its own.
static double read_amount(json_object *value, const char *unit) {
    int64_t bytes;
    double seconds;
    const char *text = value ? json_object_get_string(value) : "";
    if (text_is(unit, "bytes"))
        return units_parse_size(text, &bytes, &(struct error){ 0 }) < 0 ? -1 : (double)bytes;
    if (text_is(unit, "seconds"))
        return units_parse_duration(text, &seconds, &(struct error){ 0 }) < 0 ? -1 : seconds;
    return strtod(text, NULL);
}

static bool field_holds(json_object *wish, json_object *service) {
    json_object *found = service, *value = json_get(wish, "value");
    const char *unit = json_get_text(wish, "unit");
    json_each (key, json_get(wish, "path"))
        found = json_get(found, json_object_get_string(key));
    return unit && value ? fabs(read_amount(found, unit) - read_amount(value, unit)) < 1e-4
                         : json_object_equal(found, value);
}

// A file can declare a "volume" that is any folder of the host.
static bool is_plain_volume(json_object *volume, const char *name) {
    return text_is(json_get_text(volume, "name"), name) && !json_get(volume, "driver_opts") &&
           text_is(json_get_text_or(volume, "driver", "local"), "local");
}

static bool mount_holds(json_object *wish, json_object *config) {
    json_object *service = wishes_service(config, wish), *wanted = json_get(wish, "mount"),
                *found = wishes_mount_at(service, json_get_text(wanted, "path"));
    const char *source = json_get_text(wanted, "source"), *key = json_get_text(found, "source");
    if (!source || !found)
        return !source && !found;
    if (json_get_bool(found, "read_only") != json_get_bool(wanted, "read_only") ||
        !json_object_equal(json_get(found, "type"), json_get(wanted, "type")) || !key)
        return false;
    if (text_is(json_get_text(found, "type"), "bind"))
        return text_is(key, source);
    json_object *volume = json_get(json_get(config, "volumes"), key);
    return json_get(wanted, "from") ? text_is(json_get_text(volume, "name"), source)
                                    : is_plain_volume(volume, source);
}

static bool network_holds(json_object *wish, json_object *config) {
    bool is_on = false;
    json_each_member (member, json_get(wishes_service(config, wish), "networks"))
        is_on |= json_object_equal(
            json_get(json_get(json_get(config, "networks"), json_member_key(member)), "name"),
            json_get(wish, "name"));
    return is_on == json_get_bool(wish, "joins");
}

bool wish_holds(json_object *wish, json_object *config) {
    return json_get(wish, "mount")     ? mount_holds(wish, config)
           : json_get(wish, "network") ? network_holds(wish, config)
                                       : field_holds(wish, wishes_service(config, wish));
}

struct wishing {
    json_object *wishes, *config, *service;
    const char *project, *name;
};

// Takes the wish.
static void add(const struct wishing *wishing, json_object *wish) {
    json_set_text(wish, "service", wishing->name);
    if (!wishing->config || !wish_holds(wish, wishing->config))
        json_push_new(wishing->wishes, wish);
    json_object_put(wish);
}

// Takes the value.
static void add_field(const struct wishing *wishing, const char *const *path, json_object *value,
                      const char *unit) {
    json_object *wish = json_new_object();
    json_set_words(wish, "path", path);
    json_set(wish, "value", value);
    json_set_text(wish, "unit", unit);
    add(wishing, wish);
}

static json_object *with_suffix(int64_t amount, const char *suffix) {
    auto_free char *text = xformat("%" PRId64 "%s", amount, suffix);
    return json_new_bytes(text, strlen(text));
}

static json_object *write_limit(json_object *limit, const char *unit) {
    const char *const *suffix = WORDS("", "k", "m", "g");
    int64_t amount = json_object_get_int64(limit);
    if (json_object_get_double(limit) <= 0)
        return NULL;
    if (!text_is(unit, "bytes"))
        return json_object_get(limit);
    for (; suffix[1] && amount % 1024 == 0; suffix++)
        amount /= 1024;
    return with_suffix(amount, *suffix);
}

// Compose refuses a limit whose two places disagree.
static void add_limits(const struct wishing *wishing, json_object *edit) {
    static const struct {
        const char *field, *key, *unit;
    } limits[] = { { "memory", "mem_limit", "bytes" },
                   { "swap", "memswap_limit", "bytes" },
                   { "cpus", "cpus", "count" },
                   { "pids", "pids_limit", "count" },
                   { "shm_size", "shm_size", "bytes" } };
    json_object *deployed =
        json_get(json_get(json_get(wishing->service, "deploy"), "resources"), "limits");
    for (size_t i = 0; i < COUNT(limits); i++) {
        json_object *limit = json_get(edit, limits[i].field);
        bool is_deployed = json_get(deployed, limits[i].field);
        if (limit && is_deployed)
            add_field(wishing, WORDS("deploy", "resources", "limits", limits[i].field),
                      write_limit(limit, limits[i].unit), limits[i].unit);
        if (limit && (!is_deployed || json_get(wishing->service, limits[i].key)))
            add_field(wishing, WORDS(limits[i].key), write_limit(limit, limits[i].unit),
                      limits[i].unit);
    }
}

static void add_open_files(const struct wishing *wishing, json_object *edit) {
    json_object *soft = json_get(edit, "open_files"), *hard = json_get(edit, "most_files"),
                *pair = json_new_object();
    json_set_shared(pair, "soft", soft);
    json_set_shared(pair, "hard", hard);
    if (json_object_get_int64(soft) &&
        json_is_object(json_get(json_get(wishing->service, "ulimits"), "nofile"))) {
        json_each_member (member, pair)
            add_field(wishing, WORDS("ulimits", "nofile", json_member_key(member)),
                      json_object_get(json_member_value(member)), "count");
    } else {
        add_field(wishing, WORDS("ulimits", "nofile"),
                  json_object_equal(soft, hard) ? write_limit(soft, NULL) : json_object_get(pair),
                  NULL);
    }
    json_object_put(pair);
}

static void add_health_check(const struct wishing *wishing, json_object *check) {
    static const char *const names[][3] = {
        { "Test", "test" },
        { "Retries", "retries" },
        { "Interval", "interval", "seconds" },
        { "Timeout", "timeout", "seconds" },
        { "StartPeriod", "start_period", "seconds" },
        { "StartInterval", "start_interval", "seconds" },
    };
    for (size_t i = 0; i < COUNT(names); i++) {
        json_object *value;
        if (!json_object_object_get_ex(check, names[i][0], &value))
            continue;
        int64_t time = json_object_get_int64(value) / MILLISECOND;
        add_field(wishing, WORDS("healthcheck", names[i][1]),
                  !value || !names[i][2] ? json_object_get(value)
                  : time % 1000          ? with_suffix(time, "ms")
                                         : with_suffix(time / 1000, "s"),
                  names[i][2]);
    }
    if (json_get_bool(json_get(wishing->service, "healthcheck"), "disable") &&
        json_object_object_get_ex(check, "Test", NULL))
        add_field(wishing, WORDS("healthcheck", "disable"), NULL, NULL);
}

// The config lists only those that some service uses.
static const char *find_key(const struct wishing *wishing, const char *section, const char *name) {
    json_each_member (member, json_get(wishing->config, section))
        if (text_is(json_get_text(json_member_value(member), "name"), name))
            return json_member_key(member);
    size_t length = strlen(wishing->project);
    return text_starts(name, wishing->project) && name[length] == '_' ? name + length + 1 : name;
}

// A volume that the file does not name, such as an anonymous one, cannot move there. It is put in.
static void add_mount(const struct wishing *wishing, json_object *given) {
    json_object *wish = json_new_object(), *mount = json_copy(given);
    const char *from = json_get_text(given, "from");
    bool is_volume = text_is(json_get_text(mount, "type"), "volume");
    if (from && is_volume && !json_get(wishes_mount_at(wishing->service, from), "source")) {
        json_object *removal = json_new_object();
        json_set_text(json_set_object(removal, "mount"), "path", from);
        add(wishing, removal);
        json_object_object_del(mount, "from");
    }
    json_set(wish, "mount", mount);
    if (is_volume)
        json_set_text(wish, "volume", find_key(wishing, "volumes", json_get_text(mount, "source")));
    add(wishing, wish);
}

void wishes_add(json_object *wishes, json_object *config, const char *project, const char *service,
                json_object *edit) {
    const struct wishing *wishing =
        &(struct wishing){ wishes, config, json_get(json_get(config, "services"), service), project,
                           service };
    json_object *command = json_get(edit, "command");
    if (json_get(edit, "image"))
        add_field(wishing, WORDS("image"), json_object_get(json_get(edit, "image")), NULL);
    if (command)
        add_field(wishing, WORDS("command"), json_length(command) ? json_object_get(command) : NULL,
                  NULL);
    json_each_member (member, json_get(edit, "env"))
        add_field(wishing, WORDS("environment", json_member_key(member)),
                  json_object_get(json_member_value(member)), NULL);
    add_limits(wishing, edit);
    if (json_get(edit, "open_files"))
        add_open_files(wishing, edit);
    if (json_get(edit, "healthcheck"))
        add_health_check(wishing, json_get(edit, "healthcheck"));
    json_each (mount, json_get(edit, "mounts"))
        add_mount(wishing, mount);
    json_each_member (member, json_get(edit, "networks")) {
        json_object *wish = json_new_object();
        json_set_text(wish, "network", find_key(wishing, "networks", json_member_key(member)));
        json_set_text(wish, "name", json_member_key(member));
        json_set_shared(wish, "joins", json_member_value(member));
        add(wishing, wish);
    }
}

char *wish_write_mount(json_object *wish) {
    json_object *mount = json_get(wish, "mount");
    return xformat("%s:%s%s", json_get_text_or(wish, "volume", json_get_text(mount, "source")),
                   json_get_text(mount, "path"), json_get_bool(mount, "read_only") ? ":ro" : "");
}

static json_object *member_of(json_object *object, const char *key) {
    return json_get(object, key) ? json_get(object, key) : json_set_object(object, key);
}

static void add_to_snippet(json_object *service, json_object *wish, struct buf *removals) {
    json_object *path = json_get(wish, "path"), *mount = json_get(wish, "mount");
    const char *name = json_get_text(wish, "service"), *last = NULL;
    if (json_get(mount, "from") || (mount && !json_get(mount, "source")))
        buf_format(removals, "\n# in %s, remove the mount at %s", name,
                   json_get_text_or(mount, "from", json_get_text(mount, "path")));
    if (json_get(mount, "source")) {
        auto_free char *item = wish_write_mount(wish);
        auto_json *text = json_new_bytes(item, strlen(item));
        json_push(json_ensure_array(service, "volumes"), render_literal(text));
    }
    if (json_get_bool(wish, "joins"))
        json_push_text(json_ensure_array(service, "networks"), json_get_text(wish, "network"));
    else if (json_get(wish, "network"))
        buf_format(removals, "\n# in %s, remove the network %s", name,
                   json_get_text(wish, "network"));
    json_each (key, path) {
        if (last && json_get(wish, "value"))
            service = member_of(service, last);
        last = json_as_text(key);
    }
    if (last && json_get(wish, "value"))
        json_set(service, last, render_literal(json_get(wish, "value")));
    else if (last)
        buf_format(removals, "\n# in %s, remove %s", name, last);
}

char *wishes_write_snippet(json_object *wishes) {
    auto_json *root = json_new_object();
    auto_buf removals = { 0 };
    struct buf text = { 0 };
    json_each (wish, wishes)
        add_to_snippet(member_of(member_of(root, "services"), json_get_text(wish, "service")), wish,
                       &removals);
    render_block(&text, root, (struct layout){ 0, "\n" });
    buf_format(&text, "%s\n", buf_text(&removals));
    buf_consume(&text, 1);
    return buf_take(&text);
}
