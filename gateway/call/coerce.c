#include "gateway/call/coerce.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

// The functions named as_* give a reference, or NULL if the value has no one meaning.

static bool is_number(json_object *value) {
    return json_object_is_type(value, json_type_int) ||
           json_object_is_type(value, json_type_double);
}

static json_object *as_text(json_object *value) {
    if (json_is_string(value))
        return json_object_get(value);
    if (!is_number(value) && !json_object_is_type(value, json_type_boolean))
        return NULL;
    const char *written = json_line(value);
    return json_new_bytes(written, strlen(written));
}

// An argument's name ends in its unit, so "5m" and "64k" are clear too.
static json_object *as_number(const char *name, const char *text) {
    bool is_negative = *text == '-';
    const char *amount = text + (is_negative || *text == '+');
    struct error ignored;
    double number;
    int64_t bytes;
    if (units_parse_decimal(amount, 0, ARGUMENT_LARGEST, &number, &ignored) == 0 ||
        (text_ends(name, "_seconds") && units_parse_duration(amount, &number, &ignored) == 0))
        return must(json_object_new_double(is_negative ? -number : number));
    if (text_ends(name, "_bytes") && units_parse_size(text, &bytes, &ignored) == 0)
        return must(json_object_new_int64(bytes));
    return NULL;
}

static json_object *as_switch(const char *text) {
    struct error ignored;
    bool is_on;
    return units_parse_switch(text, &is_on, &ignored) < 0 ? NULL
                                                          : must(json_object_new_boolean(is_on));
}

static json_object *pairs_as_list(json_object *pairs) {
    auto_json *list = json_new_array();
    json_each_member (member, pairs) {
        auto_json *value = as_text(json_member_value(member));
        if (!json_as_text(value))
            return NULL;
        auto_free char *item = xformat("%s=%s", json_member_key(member), json_as_text(value));
        json_push_text(list, item);
    }
    return TAKE(list);
}

static json_object *as_list(json_object *value) {
    const char *text = json_as_text(value);
    auto_json *parsed = NULL;
    struct error ignored;
    if (text && json_parse(text, strlen(text), JSON_MAX_VALUES, &parsed, &ignored) == 0)
        value = parsed;
    if (json_is_object(value))
        return pairs_as_list(value);
    if (json_is_array(value))
        return json_object_get(value);
    // "A=1 B=2" could be one item or two.
    if (!text || strchr(text, '=') != strrchr(text, '='))
        return NULL;
    json_object *list = json_new_array();
    json_push_text(list, text);
    return list;
}

static bool takes_text(const struct argument *argument) {
    return argument->type == ARGUMENT_TEXT || argument->type == ARGUMENT_BYTES;
}

static json_object *as_declared(const struct argument *argument, json_object *value) {
    if (takes_text(argument))
        return argument->is_octal ? NULL : as_text(value);
    if (argument->type == ARGUMENT_LIST)
        return as_list(value);
    auto_json *written = as_text(value);
    if (!json_as_text(written))
        return NULL;
    auto_free char *text = text_tidy(json_as_text(written));
    if (argument->type == ARGUMENT_SWITCH)
        return as_switch(text);
    return is_number(value) ? NULL : as_number(argument->name, text);
}

// Some clients must fill every field, and so need a neutral value for each.
static bool means_unset(const struct argument *argument, json_object *value) {
    if (is_number(value))
        return argument->least > 0 && json_object_get_double(value) == 0;
    if (takes_text(argument) || !json_as_text(value))
        return !value;
    auto_free char *word = text_lower(text_tidy(json_as_text(value)));
    return text_is_one_of(word, WORDS("", "null", "none"));
}

// Gives timeout_seconds for timeoutSeconds and for Timeout-Seconds as well. The caller frees it.
static char *usual_spelling(const char *typed) {
    struct buf name = { 0 };
    for (const unsigned char *at = (const unsigned char *)typed; *at && name.length < 64; at++) {
        if (name.length && isupper(*at) && islower(at[-1]))
            buf_add_char(&name, '_');
        buf_add_char(&name, (char)(*at == '-' ? '_' : tolower(*at)));
    }
    return buf_take(&name);
}

// What other tools call our arguments.
static const char *const *const synonyms[] = {
    WORDS("app", "container", "container_name", "service", "app_name"),
    WORDS("command", "cmd", "script", "shell_command"),
    WORDS("cwd", "workdir", "working_dir", "working_directory", "directory", "dir"),
    WORDS("env", "environment"),
    WORDS("background", "detach", "run_in_background"),
    WORDS("path", "file", "file_path", "filepath", "filename"),
    WORDS("content", "contents", "text", "file_text"),
    WORDS("old_text", "old_string", "old_str"),
    WORDS("new_text", "new_string", "new_str"),
    WORDS("timeout_seconds", "timeout", "timeout_s", "timeout_sec", "timeout_secs", "timeout_ms"),
    WORDS("wait_seconds", "wait_ms"),
};

static const struct argument *find_named(const struct argument *const *declared, const char *name) {
    while (*declared && !text_is((*declared)->name, name))
        declared++;
    return *declared;
}

static const struct argument *find(const struct argument *const *declared, const char *name) {
    const struct argument *found = find_named(declared, name);
    for (size_t i = 0; !found && i < COUNT(synonyms); i++)
        if (text_is_one_of(name, synonyms[i]))
            found = find_named(declared, synonyms[i][0]);
    return found;
}

static void set_declared(json_object *coerced, const struct argument *argument,
                         json_object *value) {
    auto_json *converted = means_unset(argument, value) ? NULL : as_declared(argument, value);
    value = converted ? converted : value;
    if (!means_unset(argument, value) || argument->keeps_empty)
        json_set_shared(coerced, argument->name, value);
}

json_object *coerce_arguments(const struct argument *const *declared, json_object *given) {
    if (!json_is_object(given))
        return json_object_get(given);
    json_object *coerced = json_new_object();
    json_each_member (member, given) {
        const char *typed = json_member_key(member);
        auto_free char *name = usual_spelling(typed);
        const struct argument *argument = find(declared, name);
        // Of two spellings the declared one counts, and the other is reported as unknown.
        if (!argument || (!text_is(typed, argument->name) && json_get(given, argument->name))) {
            json_set(coerced, typed, json_object_get(json_member_value(member)));
            continue;
        }
        set_declared(coerced, argument, json_member_value(member));
        if (text_ends(name, "_ms") && is_number(json_get(coerced, argument->name)))
            json_set_number(coerced, argument->name,
                            json_get_number(coerced, argument->name) / 1000);
    }
    return coerced;
}

// Switches that ask for less than a change: the first when they are on, and the second when off.
#define CAUTIOUS                                                                                   \
    WORDS("append", "dry_run", "dryrun", "dry", "preview", "simulate", "what_if", "noop", "no_op", \
          "check_only", "validate_only", "test_only", "read_only", "readonly", "no_clobber",       \
          "no_overwrite", "if_not_exists", "create_only", "exclusive")
#define BOLD WORDS("overwrite", "apply", "commit", "execute")

int coerce_check_ignorable(const struct argument *const *declared, json_object *coerced,
                           struct error *err) {
    const struct argument *as_any_switch = ARGUMENT("", ARGUMENT_SWITCH);
    json_each_member (member, coerced) {
        auto_free char *name = usual_spelling(json_member_key(member));
        json_object *value = json_member_value(member);
        if (find_named(declared, name) || means_unset(as_any_switch, value))
            continue;
        auto_json *state = as_declared(as_any_switch, value);
        bool is_off = state && !json_object_get_boolean(state);
        if (text_is_one_of(name, is_off ? BOLD : CAUTIOUS))
            return error_set(err, ERR_INVALID, "there is no argument %s, so nothing was done. %s",
                             name,
                             text_is(name, "append") ? "A command can append, with >>"
                                                     : "Leave it out to make the change");
    }
    return 0;
}
