#include "gateway/call/arguments.h"

#include <string.h>

#include "base/crypto.h"
#include "base/text.h"
#include "base/units.h"
#include "gateway/api/stream.h"
#include "gateway/filter/mask.h"

const char *const encoding_names[] = { "utf-8", "base64", NULL };
const char *const from_names[] = { "app", "sandbox", NULL };

const struct argument argument_app = { "app", ARGUMENT_TEXT, .help = "Name, ID or service." };
const struct argument argument_apps = { "apps", ARGUMENT_LIST, .help = "Several, as one change.",
                                        .audited = AUDITED_AS_SUBJECT };
const struct argument argument_project = {
    "project",
    ARGUMENT_TEXT,
    .help = "A compose project or stack.",
    .audited = AUDITED_AS_NAME,
};
const struct argument argument_in = {
    "in",
    ARGUMENT_TEXT,
    .help = "Where. Default: sandbox.",
    .choices = WORDS("sandbox", "app", "debugger"),
    .scope = SCOPE_OPERATE,
    .audited = AUDITED_AS_NAME,
};
const struct argument argument_reason = {
    "reason",
    ARGUMENT_TEXT,
    .help = "Why, for the owner.",
    .audited = AUDITED_AS_SUBJECT,
    .redact = mask_prose,
};

const struct argument argument_approval_wait = {
    "wait_seconds", ARGUMENT_NUMBER, "For approval.", 0, 86400, .is_about_approval = true,
};

const struct argument argument_rescue = {
    "rescue",
    ARGUMENT_SWITCH,
    .help = "For an app that is down.",
    .audited = AUDITED_AS_NAME,
};

const struct argument argument_irreversible = {
    "irreversible",
    ARGUMENT_SWITCH,
    .help = "Allow writes that cannot be undone.",
    .audited = AUDITED_AS_NAME,
};

const struct argument argument_raw = {
    "raw",
    ARGUMENT_SWITCH,
    .help = "Keep colours and progress bars.",
};

static int check_text(const struct argument *argument, json_object *value, struct error *err) {
    double longest = argument->most > 0 ? argument->most : 4096;
    if (!json_is_string(value))
        return error_set(err, ERR_INVALID, "%s must be a string", argument->name);
    if (json_object_get_string_len(value) > longest)
        return error_set(err, ERR_TOO_LARGE, "%s is longer than %.0f bytes", argument->name,
                         longest);
    if (argument->type != ARGUMENT_BYTES && !json_as_text(value))
        return error_set(err, ERR_INVALID, "%s must not hold a NUL character", argument->name);
    return 0;
}

static int check_list(const struct argument *argument, json_object *value, struct error *err) {
    if (!json_is_array(value))
        return error_set(err, ERR_INVALID, "%s must be a list of strings. %s", argument->name,
                         argument->help);
    json_each (item, value)
        if (check_text(argument, item, err) < 0)
            return error_set(err, err->kind, "each item of %s", err->text);
    return 0;
}

static int take_number(const struct argument *argument, json_object *given, json_object *checked,
                       struct error *err) {
    json_object *value = json_get(given, argument->name);
    double number = json_get_number(given, argument->name);
    bool is_whole = argument->type == ARGUMENT_INTEGER;
    if (!(json_object_is_type(value, json_type_int) ||
          json_object_is_type(value, json_type_double)) ||
        !(number >= argument->least && number <= argument->most) ||
        (is_whole && (double)(int64_t)number != number))
        return error_set(err, ERR_INVALID, "%s must be a %snumber from %.16g to %.16g",
                         argument->name, is_whole ? "whole " : "", argument->least, argument->most);
    if (is_whole)
        json_set_int(checked, argument->name, (int64_t)number);
    else
        json_set_shared(checked, argument->name, value);
    return 0;
}

static int take_choice(const struct argument *argument, const char *typed, json_object *checked,
                       struct error *err) {
    auto_free char *word = text_lower(text_tidy(typed));
    bool means_utf8 =
        argument->choices == encoding_names && text_is_one_of(word, WORDS("utf8", "text"));
    int chosen;
    if (units_parse_choice(means_utf8 ? "utf-8" : word, argument->choices, &chosen, err) < 0)
        return error_wrap(err, "%s", argument->name);
    json_set_text(checked, argument->name, argument->choices[chosen]);
    return 0;
}

static int take(const struct argument *argument, json_object *given, json_object *checked,
                struct error *err) {
    json_object *value = json_get(given, argument->name);
    // Models fill what they do not need with null or "".
    if (!value || (argument->type == ARGUMENT_TEXT && text_is(json_as_text(value), "")))
        return argument->required ? error_set(err, ERR_INVALID, "%s is required: %s",
                                              argument->name, argument->help)
                                  : 0;
    if (argument->type == ARGUMENT_INTEGER || argument->type == ARGUMENT_NUMBER)
        return take_number(argument, given, checked, err);
    if (argument->may_be_structured && (json_is_array(value) || json_is_object(value))) {
        json_set_text(checked, argument->name, json_line(value));
        return check_text(argument, json_get(checked, argument->name), err);
    }
    if (argument->type == ARGUMENT_SWITCH && !json_object_is_type(value, json_type_boolean))
        return error_set(err, ERR_INVALID, "%s must be true or false", argument->name);
    if (argument->type != ARGUMENT_SWITCH &&
        (argument->type == ARGUMENT_LIST ? check_list : check_text)(argument, value, err) < 0)
        return -1;
    if (argument->choices)
        return take_choice(argument, json_as_text(value), checked, err);
    json_set_shared(checked, argument->name, value);
    return 0;
}

static void note_unknown(const struct argument *const *declared, json_object *given,
                         struct buf *ignored) {
    const char *names[32] = { 0 };
    for (size_t i = 0; declared[i] && i < COUNT(names) - 1; i++)
        names[i] = declared[i]->name;
    json_each_member (member, given) {
        const char *name = json_member_key(member);
        if (text_is_one_of(name, names) || ignored->length > 300)
            continue;
        const char *near = text_nearest(name, names);
        buf_format(ignored, "%s%.40s",
                   ignored->length ? ", " : "unknown arguments were ignored: ", name);
        if (near)
            buf_format(ignored, " (did you mean %s?)", near);
    }
}

json_object *arguments_read(const struct argument *const *declared, json_object *given,
                            struct buf *ignored, struct error *err) {
    if (given && !json_is_object(given)) {
        error_format(err, ERR_INVALID, "the arguments must be a JSON object");
        return NULL;
    }
    note_unknown(declared, given, ignored);
    auto_json *checked = json_new_object();
    for (const struct argument *const *argument = declared; *argument; argument++)
        if (take(*argument, given, checked, err) < 0)
            return NULL;
    return TAKE(checked);
}

int arguments_check_place(json_object *arguments, struct error *err) {
    const char *in = json_get_text_or(arguments, argument_in.name, "sandbox"),
               *from = json_get_text(arguments, "from");
    if (text_is(in, "sandbox"))
        return 0;
    if (json_get_bool(arguments, argument_rescue.name))
        return error_set(
            err, ERR_INVALID,
            "rescue is for an app that is down, and in: \"%s\" for one that runs; leave one out",
            in);
    if (from && !text_is(from, in))
        return error_set(err, ERR_INVALID, "from and in name different places; leave from out");
    return 0;
}

bool arguments_ask_for_bytes(json_object *arguments) {
    return text_is(json_get_text(arguments, "encoding"), "base64");
}

int arguments_read_bytes(json_object *arguments, const char *name, const char *encoding,
                         struct buf *out, struct error *err) {
    json_object *value = json_get(arguments, name);
    const char *data = value ? json_object_get_string(value) : "";
    size_t length = value ? (size_t)json_object_get_string_len(value) : 0;
    if (!text_is(json_get_text(arguments, encoding), "base64"))
        buf_add(out, data, length);
    else if (!crypto_add_decoded(out, data, length))
        return error_set(err, ERR_INVALID, "%s is not base64; encode it, or leave %s out", name,
                         encoding);
    return 0;
}

char *arguments_show_command(const char *command) {
    return text_is(command, STREAM_SHELL) ? xstrdup("(shell)") : mask_shell(command);
}
