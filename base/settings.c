#include "base/settings.h"

#include <string.h>

#include "base/file.h"
#include "base/units.h"

int settings_text(const char *text, void *field, struct error *err) {
    xreplace(field, *text ? xstrdup(text) : NULL);
    return 0;
}

int settings_list(const char *text, void *field, struct error *err) {
    strings_free(field);
    strings_split(field, text);
    return 0;
}

int settings_repeated(const char *text, void *field, struct error *err) {
    strings_add(field, text);
    return 0;
}

int settings_switch(const char *text, void *field, struct error *err) {
    return units_parse_switch(text, field, err);
}

int settings_duration(const char *text, void *field, struct error *err) {
    return units_parse_duration(text, field, err);
}

char *settings_variable(const struct setting *setting) {
    char *name = text_upper(xformat("SIDEBOX_%s", setting->flag));
    for (char *dash; (dash = strchr(name, '-'));)
        *dash = '_';
    return name;
}

static int apply(const struct setting *setting, const char *text, void *config, struct error *err) {
    auto_free char *tidy = setting->verbatim ? xstrdup(text) : text_tidy(text);
    return setting->parse(tidy, (char *)config + setting->offset, err);
}

static int read_environment(const struct settings_input *input, void *config, struct error *err) {
    for (const struct setting *setting = input->table; setting->flag; setting++) {
        if (!(setting->commands & input->command))
            continue;
        auto_free char *name = settings_variable(setting);
        const char *text = setting->is_flag_only ? NULL : getenv(name);
        // Compose passes a variable that is not set as an empty one.
        if (!text || !text[strspn(text, " \t\r\n")])
            text = setting->fallback;
        if (text && apply(setting, text, config, err) < 0)
            return error_wrap(err, "%s", name);
    }
    return 0;
}

static const struct setting *find_flag(const struct settings_input *input, const char *typed,
                                       struct error *err) {
    auto_strings known = { 0 };
    for (const struct setting *setting = input->table; setting->flag; setting++) {
        if (!(setting->commands & input->command))
            continue;
        if (typed[1] == '-' ? text_is(typed + 2, setting->flag)
                            : typed[1] == setting->letter && !typed[2])
            return setting;
        strings_add(&known, setting->flag);
    }
    const char *near =
        known.count ? text_nearest(typed + strspn(typed, "-"), (const char *const *)known.items)
                    : NULL;
    error_format(err, ERR_INVALID, "unknown flag %s; %s%s%s", typed,
                 near ? "did you mean --" : "see --help", near ? near : "", near ? "?" : "");
    return NULL;
}

// Returns how many arguments the flag used, or -1. A list's flag may be given again to add to it.
static int read_flag(const struct settings_input *input, char *const *at, struct strings *given,
                     void *config, struct error *err) {
    const char *equals = strchr(*at, '=');
    bool has_count = (*at)[1] != '-' && text_is_made_of(*at + 2, TEXT_DIGITS); // as in -n20
    auto_free char *typed = xstrndup(*at, has_count ? 2 : strcspn(*at, "="));
    const struct setting *setting = find_flag(input, typed, err);
    if (!setting)
        return -1;
    const char *text = has_count ? *at + 2 : equals ? equals + 1 : setting->value ? at[1] : "true";
    if (!text)
        return error_set(err, ERR_INVALID, "%s needs a value: %s %s", typed, typed, setting->value);
    if (setting->parse == settings_list && strings_have(given, setting->flag))
        strings_split((void *)((char *)config + setting->offset), text);
    else if (apply(setting, text, config, err) < 0)
        return error_wrap(err, "--%s", setting->flag);
    strings_add(given, setting->flag);
    return !has_count && !equals && setting->value ? 2 : 1;
}

// Such as -it. Returns false, and sets none, unless every letter is a switch.
static bool read_switches(const struct settings_input *input, const char *typed, void *config) {
    struct error err;
    for (int is_checked = 0; is_checked < 2; is_checked++) {
        for (const char *letter = typed + 1; *letter; letter++) {
            const struct setting *setting = find_flag(input, (char[]){ '-', *letter, '\0' }, &err);
            if (!setting || setting->value)
                return false;
            if (is_checked)
                apply(setting, "true", config, &err);
        }
    }
    return true;
}

int settings_read(const struct settings_input *input, void *config, struct strings *words,
                  struct error *err) {
    if (read_environment(input, config, err) < 0)
        return -1;
    auto_strings given = { 0 };
    bool plain = false;
    for (char *const *at = input->arguments; *at;) {
        int used = 1;
        if (!plain && text_is(*at, "--")) {
            plain = true;
        } else if (plain || **at != '-' || !(*at)[1]) {
            strings_add(words, *at);
            plain = plain || words->count == input->flags_until_word;
        } else if (!read_switches(input, *at, config) &&
                   (used = read_flag(input, at, &given, config, err)) < 0) {
            return -1;
        }
        at += used;
    }
    return 0;
}

void settings_free(const struct setting *table, void *config) {
    for (const struct setting *setting = table; setting->flag; setting++) {
        void *field = (char *)config + setting->offset;
        if (setting->parse == settings_text)
            xreplace(field, NULL);
        else if (setting->parse == settings_list || setting->parse == settings_repeated)
            strings_free(field);
    }
}

static char *tidy_variable(const char *name) {
    const char *text = getenv(name);
    auto_free char *tidy = text_tidy(text ? text : "");
    return *tidy ? TAKE(tidy) : NULL;
}

int settings_read_secret(const char *name, char **secret, struct error *err) {
    auto_free char *file_variable = xformat("%s_FILE", name);
    auto_free char *path = tidy_variable(file_variable);
    auto_free char *text = tidy_variable(name);
    if (path && text)
        return error_set(err, ERR_INVALID, "%s and %s are both set; keep one", name, file_variable);
    if (path) {
        auto_buf content = { 0 };
        if (file_read(path, 4096, &content, err) < 0)
            return error_wrap(err, "%s", file_variable);
        if (strlen(buf_text(&content)) != content.length)
            return error_set(err, ERR_INVALID, "%s is not plain text; save it as UTF-8", path);
        text = text_tidy(buf_text(&content));
        if (!*text)
            return error_set(err, ERR_INVALID, "%s: %s is empty; put the key in it", file_variable,
                             path);
    }
    for (const char *at = text; at && *at; at++)
        if (*at <= ' ' || *at > '~')
            return error_set(err, ERR_INVALID,
                             "%s holds a space, a second line or a character outside ASCII; give "
                             "the key alone",
                             path ? path : name);
    *secret = TAKE(text);
    return 0;
}
