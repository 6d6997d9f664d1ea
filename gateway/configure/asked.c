#include "gateway/configure/asked.h"

#include <inttypes.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "gateway/configure/command.h"
#include "gateway/filter/mask.h"
#include "reconcile/plan/policy.h"

typedef int field_reader(json_object *value, json_object *edit, const char *name,
                         struct error *err);

static char *tidy(json_object *value) {
    return text_tidy(json_as_text(value) ? json_as_text(value) : json_line(value));
}

static int read_image(json_object *value, json_object *edit, const char *name, struct error *err) {
    auto_free char *typed = tidy(value), *image = NULL;
    if (policy_parse_image(typed, &image, err) < 0)
        return -1;
    json_set_text(edit, name, image);
    return 0;
}

static int check_variable_name(const char *name, json_object *variables, struct error *err) {
    if (!text_is_made_of(name, TEXT_ALNUM "_.:-") || strlen(name) > 200)
        return error_set(err, ERR_INVALID,
                         "a variable's name has only letters, digits and _ . : -, as in DB_HOST");
    if (json_object_object_get_ex(variables, name, NULL))
        return error_set(err, ERR_INVALID, "%s is named twice; keep one", name);
    if (json_object_object_length(variables) == ASKED_MAX_VARIABLES)
        return error_set(err, ERR_TOO_LARGE, "one call changes at most %d variables",
                         ASKED_MAX_VARIABLES);
    return 0;
}

static json_object *variables_of(json_object *edit) {
    return json_get(edit, "env") ? json_get(edit, "env") : json_set_object(edit, "env");
}

static int read_env(json_object *list, json_object *edit, const char *unused, struct error *err) {
    json_each (item, list) {
        const char *text = json_as_text(item), *sign = strchr(text, '=');
        auto_free char *typed = xstrndup(text, strcspn(text, "=")), *name = text_tidy(typed);
        if (!sign)
            return error_set(err, ERR_INVALID, "write each item as NAME=value");
        if (check_variable_name(name, variables_of(edit), err) < 0)
            return -1;
        if (text_is(sign + 1, MASK) || strstr(sign, ":" MASK "@"))
            return error_set(
                err, ERR_INVALID,
                "the value of %s holds a mask with no tag, which stands for no secret. "
                "Write the value itself",
                name);
        json_set_text(variables_of(edit), name, sign + 1);
    }
    return 0;
}

static int read_unset(json_object *list, json_object *edit, const char *unused, struct error *err) {
    auto_strings names = { 0 };
    json_each (item, list)
        strings_split(&names, json_as_text(item));
    for (size_t i = 0; i < names.count; i++) {
        if (check_variable_name(names.items[i], variables_of(edit), err) < 0)
            return -1;
        json_set(variables_of(edit), names.items[i], NULL);
    }
    return 0;
}

static int read_limit(json_object *value, json_object *edit, const char *name, struct error *err) {
    enum { MAX_PIDS = 4194304, MAX_FILES = 1 << 30, LEAST_SHARED = 1 << 16 };
    auto_free char *text = text_lower(tidy(value));
    int64_t number;
    double cpus;
    if (text_is_one_of(text, WORDS("0", "-1", "none", "unlimited", "max", "off")))
        return error_set(err, ERR_FORBIDDEN,
                         "a limit can be changed, but only its owner can remove it; give a value");
    if (text_is(name, "cpus")) {
        if (policy_parse_cpus(text, &cpus, err) < 0)
            return -1;
        json_set_number(edit, name, (double)(int64_t)(cpus * 1000 + 0.5) / 1000);
        return 0;
    }
    if ((text_is(name, "memory")     ? policy_parse_memory(text, &number, err)
         : text_is(name, "shm_size") ? units_parse_size(text, &number, err)
         : text_is(name, "pids")     ? units_parse_count(text, 1, MAX_PIDS, &number, err)
                                     : units_parse_count(text, 16, MAX_FILES, &number, err)) < 0)
        return -1;
    if (text_is(name, "shm_size") && number < LEAST_SHARED)
        return error_set(err, ERR_INVALID, "'%.40s' is below 64k; write it like 256m", text);
    json_set_int(edit, name, number);
    return 0;
}

static int read_command(json_object *value, json_object *edit, const char *name,
                        struct error *err) {
    json_object *words = command_read(value, err);
    json_set(edit, name, words);
    return words ? 0 : -1;
}

static int read_health(json_object *value, json_object *edit, const char *name, struct error *err) {
    json_object *check = command_read_health_check(value, err);
    json_set(edit, name, check);
    return check ? 0 : -1;
}

static int read_volume(const char *text, json_object *volumes, struct error *err) {
    auto_free char *copy = text_tidy(text);
    char *rest = copy;
    auto_free char *source = text_tidy(strsep(&rest, ":")),
                   *typed = text_tidy(rest ? strsep(&rest, ":") : ""),
                   *mode = text_lower(text_tidy(rest ? rest : "rw")),
                   *path = path_clean("/", typed), *printable = text_make_printable(xstrdup(path));
    if (!*source || *typed != '/' || !text_is_one_of(mode, WORDS("ro", "rw")) ||
        !text_is(path, printable) || strlen(path) > 1000)
        return error_set(err, ERR_INVALID, "write each as NAME:PATH, such as data:/var/lib/data");
    if (text_is(path, "/") || path_within_any(path, WORDS("/proc", "/sys", "/dev")))
        return error_set(err, ERR_FORBIDDEN, "nothing can be mounted at %.200s", path);
    json_each (other, volumes)
        if (text_is(json_get_text(other, "path"), path))
            return error_set(err, ERR_INVALID, "%.200s is named twice; keep one", path);
    json_object *volume = json_push_object(volumes);
    json_set_text(volume, "source", source);
    json_set_text(volume, "path", path);
    json_set_bool(volume, "read_only", text_is(mode, "ro"));
    return 0;
}

static int read_volumes(json_object *list, json_object *edit, const char *name, struct error *err) {
    if (json_length(list) > ASKED_MAX_ITEMS)
        return error_set(err, ERR_TOO_LARGE, "one call takes at most %d", ASKED_MAX_ITEMS);
    json_each (item, list)
        if (read_volume(json_as_text(item), json_ensure_array(edit, name), err) < 0)
            return -1;
    return 0;
}

static int read_networks(json_object *list, json_object *edit, const char *unused,
                         struct error *err) {
    auto_strings names = { 0 };
    json_each (item, list)
        strings_split(&names, json_as_text(item));
    if (names.count > ASKED_MAX_ITEMS)
        return error_set(err, ERR_TOO_LARGE, "one call takes at most %d", ASKED_MAX_ITEMS);
    for (size_t i = 0; i < names.count; i++)
        json_push_text(json_ensure_array(edit, "joins"), names.items[i]);
    return 0;
}

static const struct {
    const char *name;
    field_reader *read;
} fields[] = {
    { "image", read_image },        { "env", read_env },          { "unset_env", read_unset },
    { "memory", read_limit },       { "cpus", read_limit },       { "pids", read_limit },
    { "shm_size", read_limit },     { "open_files", read_limit }, { "command", read_command },
    { "healthcheck", read_health }, { "volumes", read_volumes },  { "networks", read_networks },
};

json_object *asked_read(json_object *arguments, struct error *err) {
    auto_json *edit = json_new_object();
    for (size_t i = 0; i < COUNT(fields); i++) {
        json_object *value = json_get(arguments, fields[i].name);
        if (value && fields[i].read(value, edit, fields[i].name, err) < 0) {
            error_prefix(err, "%s", fields[i].name);
            return NULL;
        }
    }
    return TAKE(edit);
}

int64_t asked_revision(json_object *arguments, struct error *err) {
    auto_free char *text = text_lower(tidy(json_get(arguments, "revision")));
    int64_t number = 0;
    if (text_is_one_of(text, WORDS("previous", "prev")) ||
        units_parse_count(text, 1, INT32_MAX, &number, err) == 0)
        return number;
    return error_set(err, ERR_INVALID,
                     "revision must be \"previous\", or a number that the app's history shows");
}

int asked_check_limits(json_object *edit, json_object *info, struct error *err) {
    static const char *const supports[][2] = { { "memory", "MemoryLimit" },
                                               { "cpus", "CpuCfsQuota" },
                                               { "pids", "PidsLimit" } };
    int64_t memory = json_get_int(info, "MemTotal"), cpus = json_get_int(info, "NCPU");
    for (const char *const *name = WORDS("memory", "shm_size"); *name; name++)
        if (json_get_int(edit, *name) > memory)
            return error_set(err, ERR_INVALID, "%s: this host has only %s of memory; ask for less",
                             *name, units_format_size(memory).text);
    if (json_get_number(edit, "cpus") > (double)cpus)
        return error_set(err, ERR_INVALID, "cpus: this host has only %" PRId64 "; ask for less",
                         cpus);
    for (size_t i = 0; i < COUNT(supports); i++)
        if (json_get_number(edit, supports[i][0]) > 0 && !json_get_bool(info, supports[i][1]))
            return error_set(err, ERR_INVALID, "%s: this Engine cannot enforce such a limit",
                             supports[i][0]);
    return 0;
}
