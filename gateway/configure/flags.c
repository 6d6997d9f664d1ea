#include "gateway/configure/flags.h"

#include <inttypes.h>

#include "base/text.h"
#include "gateway/configure/edit.h"
#include "gateway/filter/mask.h"

// A command that has no such flag has NULL, and one that takes the value alone has "".
static const struct {
    const char *field, *flags[2];
} table[] = {
    { "memory", { "--memory", "--limit-memory" } },
    { "swap", { "--memory-swap" } },
    { "cpus", { "--cpus", "--limit-cpu" } },
    { "pids", { "--pids-limit", "--limit-pids" } },
    { "shm_size", { "--shm-size" } },
    { "image", { "", "--image" } },
};

struct writer {
    struct buf out;
    enum flags_of command;
};

// Takes the value.
static void add(struct writer *writer, const char *const *flags, char *value) {
    const char *flag = flags[writer->command];
    if (flag) {
        buf_format(&writer->out, "%s%s%s", writer->out.length ? " " : "", flag, *flag ? " " : "");
        text_add_shell_word(&writer->out, value);
    }
    free(value);
}

static void add_variables(struct writer *writer, json_object *variables) {
    json_each_member (member, variables) {
        const char *name = json_member_key(member), *value = json_get_text(variables, name);
        auto_free char *variable = xformat("%s=%s", name, value ? value : "");
        if (value)
            add(writer, WORDS("--env", "--env-add"),
                mask_variable(&(struct masker){ 0 }, variable));
        else
            add(writer, WORDS(NULL, "--env-rm"), xstrdup(name));
    }
}

static void add_health_check(struct writer *writer, json_object *check) {
    const char *const *flag = WORDS("--health-interval", "--health-timeout",
                                    "--health-start-period", "--health-start-interval");
    auto_buf test = { 0 };
    for (size_t i = 1; i < json_length(json_get(check, "Test")); i++)
        buf_join(&test, " ", json_object_get_string(json_at(json_get(check, "Test"), i)));
    if (test.length)
        add(writer, WORDS("--health-cmd", "--health-cmd"), mask_shell(test.data));
    else if (json_get(check, "Test"))
        buf_join(&writer->out, " ", "--no-healthcheck");
    for (const char *const *name = WORDS(EDIT_HEALTH_TIMES); *name; name++, flag++)
        if (json_get(check, *name))
            add(writer, WORDS(*flag, *flag),
                xformat("%" PRId64 "ms", json_get_int(check, *name) / 1000000));
    if (json_get(check, "Retries"))
        add(writer, WORDS("--health-retries", "--health-retries"),
            xstrdup(json_line(json_get(check, "Retries"))));
}

static void add_places(struct writer *writer, json_object *edit) {
    json_each (mount, json_get(edit, json_get(edit, "mounts") ? "mounts" : "volumes"))
        if (json_get(mount, "source"))
            add(writer, WORDS("--mount", "--mount-add"),
                xformat("type=%s,source=%s,target=%s%s", json_get_text_or(mount, "type", "volume"),
                        json_get_text(mount, "source"), json_get_text(mount, "path"),
                        json_get_bool(mount, "read_only") ? ",readonly" : ""));
    json_each (name, json_get(edit, "joins"))
        add(writer, WORDS("--network", "--network-add"), xstrdup(json_as_text(name)));
    json_each_member (member, json_get(edit, "networks"))
        if (json_object_get_boolean(json_member_value(member)))
            add(writer, WORDS("--network", "--network-add"), xstrdup(json_member_key(member)));
}

static void add_command(struct writer *writer, json_object *words) {
    auto_buf line = { 0 };
    json_each (word, words) {
        buf_add_text(&line, line.length ? " " : "");
        text_add_shell_word(&line, json_object_get_string(word));
    }
    auto_free char *masked = mask_shell(buf_text(&line));
    if (line.length && writer->command == FLAGS_OF_RUN)
        buf_join(&writer->out, " ", masked);
    else if (line.length)
        add(writer, WORDS(NULL, "--args"), TAKE(masked));
}

char *flags_write(json_object *edit, enum flags_of command) {
    struct writer writer = { .command = command };
    int64_t files = json_get_int(edit, "open_files"), most = json_get_int(edit, "most_files");
    add_variables(&writer, json_get(edit, "env"));
    add_health_check(&writer, json_get(edit, "healthcheck"));
    add_places(&writer, edit);
    if (files)
        add(&writer, WORDS("--ulimit", "--ulimit-add"),
            xformat("nofile=%" PRId64 ":%" PRId64, files, most ? most : files));
    for (size_t i = 0; i < COUNT(table); i++)
        if (json_get(edit, table[i].field))
            add(&writer, table[i].flags,
                xstrdup(json_object_get_string(json_get(edit, table[i].field))));
    add_command(&writer, json_get(edit, "command"));
    return buf_take(&writer.out);
}
