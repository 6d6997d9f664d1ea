#include "reconcile/plan/labels.h"

#include <string.h>

#include "base/path.h"
#include "base/units.h"
#include "common/wire/vm.h"
#include "reconcile/plan/account.h"
#include "reconcile/plan/capability.h"
#include "reconcile/plan/near_miss.h"

#define PREFIX "sandbox."
// No real label is a JSON boolean, so this mark cannot be forged.
#define DROPPED_OPT_IN "sidebox.dropped-opt-in"

const char *const volumes_names[] = { "rw", "ro", "none", NULL };

static int parse_volumes(const char *text, void *field, struct error *err) {
    int chosen;
    if (units_parse_choice(text, volumes_names, &chosen, err) < 0)
        return -1;
    *(enum volumes *)field = (enum volumes)chosen;
    return 0;
}

static int parse_either(const char *text, const char *const *pair, bool *second,
                        struct error *err) {
    int chosen;
    if (units_parse_choice(text, pair, &chosen, err) < 0)
        return -1;
    *second = chosen == 1;
    return 0;
}

static int parse_network(const char *text, void *field, struct error *err) {
    return parse_either(text, WORDS("app", "none"), field, err);
}

static int parse_profile(const char *text, void *field, struct error *err) {
    return parse_either(text, WORDS("debug", "locked"), field, err);
}

static int parse_isolation(const char *text, void *field, struct error *err) {
    return parse_either(text, WORDS("container", "vm"), field, err);
}

static int parse_disk(const char *text, void *field, struct error *err) {
    int64_t *bytes = field;
    if (units_parse_size(text, bytes, err) < 0)
        return -1;
    if (*bytes < 32 << 20 || *bytes > INT64_C(1) << 40)
        return error_set(err, ERR_INVALID, "'%.80s' is not between 32m and 1024g; write it like 4g",
                         text);
    return 0;
}

static int parse_user(const char *text, void *field, struct error *err) {
    struct account account;
    if (text_is_any_case(text, "app"))
        xreplace(field, xstrdup("app"));
    else if (account_parse(text, &account, err) == 0)
        xreplace(field, account_format(account));
    else
        return -1;
    return 0;
}

static int parse_runtime(const char *text, void *field, struct error *err) {
    if (!text_is_made_of(text, TEXT_ALNUM "._-"))
        return error_set(err, ERR_INVALID, "'%.80s' is not a runtime's name; see docker info",
                         text);
    return settings_text(text, field, err);
}

static int parse_capabilities(const char *text, void *field, struct error *err) {
    auto_strings typed = { 0 };
    strings_split(&typed, text);
    for (size_t i = 0; i < typed.count; i++) {
        const char *name = capability_name(typed.items[i], err);
        if (!name)
            return -1;
        if (!strings_have(field, name))
            strings_add(field, name);
    }
    return 0;
}

static int parse_check(const char *text, void *field, struct error *err) {
    return settings_text(text_is_any_case(text, "none") ? "none" : text, field, err);
}

static int parse_skipped(const char *text, void *field, struct error *err) {
    auto_free char *copy = xstrdup(text);
    for (char *rest = copy, *item; (item = strsep(&rest, ",\n"));) {
        auto_free char *typed = text_tidy(item), *path = path_clean("/", typed);
        if (*typed && (*typed != '/' || strpbrk(typed, "*?") || strstr(typed, " /")))
            return error_set(err, ERR_INVALID,
                             "'%.80s' is not an absolute path; write it like /backups,/data/cache",
                             typed);
        if (*typed)
            strings_add(field, path);
    }
    return 0;
}

static bool never_wider(const struct spec *spec, const struct spec *usual) {
    return true;
}

static bool if_no_more(const struct spec *spec, const struct spec *usual) {
    return spec->memory <= usual->memory && spec->cpus <= usual->cpus &&
           spec->pids <= usual->pids && spec->timeout <= usual->timeout;
}

static bool if_records_no_less(const struct spec *spec, const struct spec *usual) {
    return spec->undo >= usual->undo;
}

static bool any_value(const struct spec *spec) {
    return true;
}

static bool if_not_writable(const struct spec *spec) {
    return spec->volumes != VOLUMES_RW;
}

static bool if_no_network(const struct spec *spec) {
    return spec->no_network;
}

static bool if_locked_user(const struct spec *spec) {
    return text_is(spec->user, LABELS_LOCKED_USER);
}

static bool if_no_secrets(const struct spec *spec) {
    return !spec->secrets;
}

static bool if_no_capability(const struct spec *spec) {
    return !spec->capabilities.count;
}

static void no_allow(const struct spec *spec, struct strings *items) {
}

static void allow_secrets(const struct spec *spec, struct strings *items) {
    if (spec->secrets)
        strings_add(items, "secrets");
}

static void allow_runtime(const struct spec *spec, struct strings *items) {
    auto_free char *item = xformat("runtime:%s", spec->runtime);
    strings_add(items, item);
}

static void allow_capabilities(const struct spec *spec, struct strings *items) {
    for (size_t i = 0; i < spec->capabilities.count; i++) {
        auto_free char *item = xformat("cap:%s", spec->capabilities.items[i]);
        strings_add(items, item);
    }
}

#define AT(field) offsetof(struct spec, field)

const struct label labels_table[] = {
    { "enabled", "off", "`true`, `1`, `yes` or `on` gives the container a sandbox", NULL, 0,
      any_value, no_allow },
    { "image", "`--image`", "Any image with `/bin/sh`; pulled if it is missing", policy_parse_image,
      AT(image), any_value, no_allow },
    { "memory", "`--memory`", "Memory limit, such as `512m`; there is no swap on top",
      policy_parse_memory, AT(memory), any_value, no_allow, if_no_more },
    { "cpus", "`--cpus`", "CPU limit, such as `0.5`", policy_parse_cpus, AT(cpus), any_value,
      no_allow, if_no_more },
    { "pids", "`--pids`", "Limit on processes and threads; at least 16", policy_parse_pids,
      AT(pids), any_value, no_allow, if_no_more },
    { "volumes", "`rw`", "`rw`, `ro` or `none`. What the app has read-only stays read-only",
      parse_volumes, AT(volumes), if_not_writable, no_allow, never_wider, "ro" },
    { "network", "`app`", "`app` or `none`", parse_network, AT(no_network), if_no_network, no_allow,
      never_wider, "none" },
    { "user", "`root`", "`uid[:gid]`, or `app` for the app's own user. The gid defaults to the uid",
      parse_user, AT(user), if_locked_user, no_allow, never_wider, LABELS_LOCKED_USER },
    { "timeout", "`5m`", "Default time limit of a command", settings_duration, AT(timeout),
      any_value, no_allow, if_no_more },
    { "env.NAME", "", "A variable for commands. The app's own variables are not copied", NULL, 0,
      any_value, no_allow },
    { "profile", "`debug`",
      "`locked`: user 65534, no network, volumes `ro` or `none`, no secrets, no capabilities, no "
      "new privileges",
      parse_profile, AT(locked), any_value, no_allow, never_wider },
    { "isolation", "`container`",
      "`vm` runs commands in a [virtual machine](security.md#virtual-machines), under a kernel of "
      "their own",
      parse_isolation, AT(is_vm), any_value, no_allow, never_wider },
    { "disk", "`4g`", "Size of a virtual machine's disk", parse_disk, AT(disk), any_value,
      no_allow },
    { "runtime", "the Engine's",
      "An OCI runtime such as `runsc`. Needs `sandbox.network=none` and `--allow runtime:NAME`",
      parse_runtime, AT(runtime), any_value, allow_runtime, never_wider },
    { "operate", "on",
      "`false` keeps `operate` keys out of the app, and gives it no [debugger](inside.md)",
      settings_switch, AT(operate), any_value, no_allow, never_wider },
    { "check", "",
      "A URL or `host:port`, as the app sees it, that shows it to be "
      "[ready](inside.md#when-an-app-is-ready), and that a [diagnosis](diagnosing.md#the-request) "
      "asks; or `none`, for no request",
      parse_check, AT(check), any_value, no_allow, never_wider },
    { "undo", "`--undo`",
      "`on`, `off` or `required`: what happens to a write that cannot be [recorded](changes.md)",
      policy_parse_undo, AT(undo), any_value, no_allow, if_records_no_less },
    { "undo-skip", "",
      "Paths of the app, between commas, that are written freely and never recorded", parse_skipped,
      AT(undo_skip), any_value, no_allow },
    { "secrets", "off", "Share the mounts under `/run/secrets`. Needs `--allow secrets`",
      settings_switch, AT(secrets), if_no_secrets, allow_secrets },
    { "cap-add", "", "Capabilities to add, between commas. Each needs `--allow cap:NAME`",
      parse_capabilities, AT(capabilities), if_no_capability, allow_capabilities },
    { 0 },
};

// One of our labels, tidied. `name` is what follows the prefix, in lower case; `typed` keeps it.
struct given_label {
    char *typed, *name, *value;
};

static void given_label_free(struct given_label *ours) {
    free(ours->typed);
    free(ours->name);
    free(ours->value);
}
#define auto_given_label __attribute__((cleanup(given_label_free))) struct given_label

// Leaves it empty for a label that is not ours.
static struct given_label given_label_of(const struct lh_entry *member) {
    const char *key = json_member_key(member), *value = json_as_text(json_member_value(member));
    key += strspn(key, " \t\"'\xEF\xBB\xBF");
    if (strncasecmp(key, PREFIX, strlen(PREFIX)) != 0 || !value)
        return (struct given_label){ 0 };
    auto_free char *rest = xstrdup(key + strlen(PREFIX));
    // Compose's list form turns "sandbox.enabled: true" into a key with no value.
    char *colon = *value ? NULL : strchr(rest, ':');
    if (colon) {
        *colon = '\0';
        value = colon + 1;
    }
    // Quotes around the whole of key=value leave one on each side.
    bool is_wrapped = strchr("\"'", *json_member_key(member)) && *value &&
                      value[strlen(value) - 1] == *json_member_key(member) && !strpbrk(rest, "\"'");
    auto_free char *bare = xstrndup(value, strlen(value) - is_wrapped);
    rest[strcspn(rest, "\"'")] = '\0';
    char *typed = text_tidy(rest);
    return (struct given_label){ typed, text_lower(xstrdup(typed)), text_tidy(bare) };
}

static bool is_one_off(json_object *labels) {
    return text_is_any_case(json_get_text(labels, "com.docker.compose.oneoff"), "true");
}

static const struct label *find_label(const char *name) {
    for (const struct label *label = labels_table; label->name; label++)
        if (text_is(name, label->name))
            return label;
    return NULL;
}

// Lends the narrowing label that an unknown one was probably meant as, or NULL.
static const char *find_near_miss(const struct lh_entry *member, const struct given_label *ours) {
    if (ours->name && (find_label(ours->name) || text_starts(ours->name, "env.")))
        return NULL;
    const char *given = json_as_text(json_member_value(member));
    auto_free char *key = ours->name ? xformat(PREFIX "%s", ours->name)
                                     : text_lower(text_tidy(json_member_key(member)));
    auto_free char *value = text_tidy(ours->name ? ours->value : given ? given : "");
    return near_miss_of(key, value);
}

bool labels_opt_in(json_object *labels, bool by_default) {
    bool found = by_default;
    json_each_member (member, labels) {
        auto_given_label ours = given_label_of(member);
        struct error ignored;
        if (by_default && text_is(find_near_miss(member, &ours), "enabled"))
            return false;
        // With two spellings of the key, both must say yes.
        if (text_is(ours.name, "enabled") &&
            (units_parse_switch(ours.value, &found, &ignored) < 0 || !found))
            return false;
    }
    return found && !is_one_off(labels);
}

bool labels_refuse_requests(json_object *labels) {
    json_each_member (member, labels) {
        auto_given_label ours = given_label_of(member);
        if (text_is(ours.name, "check") && text_is_any_case(ours.value, "none"))
            return true;
    }
    return false;
}

static int add_variable(const struct given_label *ours, struct spec *spec, struct error *err) {
    const char *name = ours->typed + strlen("env.");
    if (!text_is_made_of(name, TEXT_ALNUM "_.-"))
        return error_set(err, ERR_INVALID,
                         "write it like sandbox.env.API_URL, with no space or '='");
    auto_free char *variable = xformat("%s=%s", name, ours->value);
    strings_add(&spec->env, variable);
    return 0;
}

// `given` collects the values of the labels that were set, by name.
static int apply(const struct given_label *ours, struct spec *spec, json_object *given,
                 struct error *err) {
    if (text_starts(ours->name, "env."))
        return add_variable(ours, spec, err);
    const struct label *label = find_label(ours->name);
    // An empty value is how compose passes a variable that is not set.
    if (!label || !label->parse || !*ours->value)
        return 0;
    const char *earlier = json_get_text(given, label->name);
    if (earlier && !text_is_any_case(earlier, ours->value))
        return error_set(err, ERR_INVALID, "it is set twice, in different spellings; keep one");
    json_set_text(given, label->name, ours->value);
    return label->parse(ours->value, (char *)spec + label->offset, err);
}

int label_check(const struct label *label, const char *value, const struct spec *spec,
                const struct policy *policy, struct error *err) {
    if (spec->locked && !(label->locked_may_have && label->locked_may_have(spec)))
        return error_set(err, ERR_INVALID,
                         "label " PREFIX "%s=%.80s conflicts with " PREFIX
                         "profile=locked; remove one of them",
                         label->name, value);
    auto_strings needed = { 0 };
    if (label->needs_allow)
        label->needs_allow(spec, &needed);
    else
        strings_add(&needed, label->name);
    for (size_t i = 0; i < needed.count; i++)
        if (!policy_allows(policy, needed.items[i]))
            return error_set(err, ERR_FORBIDDEN,
                             "label " PREFIX
                             "%s is not allowed; remove it, or run sidebox with --allow %s",
                             label->name, needed.items[i]);
    return 0;
}

static int complete_vm(struct spec *spec, struct error *err) {
    if (spec->runtime)
        return error_set(err, ERR_INVALID,
                         "label " PREFIX "runtime conflicts with " PREFIX
                         "isolation=vm; remove one of them");
    if (spec->memory < VM_LEAST_MEMORY)
        return error_set(err, ERR_INVALID,
                         "label " PREFIX "isolation=vm needs %dm of memory or more, since QEMU and "
                         "a kernel count too; raise " PREFIX "memory",
                         VM_LEAST_MEMORY >> 20);
    spec->disk = spec->disk ? spec->disk : INT64_C(4) << 30;
    return 0;
}

static int enforce(struct spec *spec, json_object *given, const struct policy *policy,
                   struct error *err) {
    for (const struct label *label = labels_table; label->name; label++) {
        const char *value = json_get_text(given, label->name);
        if (value && label_check(label, value, spec, policy, err) < 0)
            return -1;
        if (!value && spec->locked && label->locked_default &&
            label->parse(label->locked_default, (char *)spec + label->offset, err) < 0)
            return -1;
    }
    if (spec->is_vm)
        return complete_vm(spec, err);
    if (spec->runtime && !spec->no_network)
        return error_set(err, ERR_INVALID,
                         "label " PREFIX "runtime needs " PREFIX
                         "network=none, because such a runtime would take the app's network "
                         "interfaces; add that label");
    return 0;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static struct spec usual_spec(const struct policy *policy) {
    return (struct spec){ .image = xstrdup(policy->image),
                          .memory = policy->memory,
                          .cpus = policy->cpus,
                          .pids = policy->pids,
                          .timeout = 300,
                          .undo = policy->undo,
                          .operate = true,
                          .user = xstrdup("0:0") };
}

json_object *labels_pick_ours(json_object *labels) {
    json_object *picked = json_new_object();
    json_each_member (member, labels) {
        auto_given_label ours = given_label_of(member);
        if (ours.name)
            json_set_shared(picked, json_member_key(member), json_member_value(member));
    }
    return picked;
}

// An unknown label stays, since one that is a near miss leaves the app with no sandbox.
static bool image_may_set(const struct given_label *ours, const struct policy *policy) {
    const struct label *label = find_label(ours->name);
    struct error ignored;
    bool is_on;
    if (text_is(ours->name, "enabled"))
        return units_parse_switch(ours->value, &is_on, &ignored) < 0 || !is_on;
    if (!label || !label->image_may_set)
        return !label && !text_starts(ours->name, "env.");
    struct spec spec = usual_spec(policy), usual = usual_spec(policy);
    bool may = label->parse(ours->value, (char *)&spec + label->offset, &ignored) < 0 ||
               label->image_may_set(&spec, &usual);
    spec_free(&spec);
    spec_free(&usual);
    return may;
}

void labels_drop_inherited(json_object *labels, json_object *inherited,
                           const struct policy *policy) {
    json_each_member (member, inherited) {
        auto_given_label ours = given_label_of(member);
        const char *key = json_member_key(member);
        if (!json_object_equal(json_get(labels, key), json_member_value(member)) ||
            image_may_set(&ours, policy))
            continue;
        json_object_object_del(labels, key);
        if (text_is(ours.name, "enabled"))
            json_set_bool(labels, DROPPED_OPT_IN, true);
    }
}

bool labels_opt_in_by_image(json_object *labels) {
    return json_get_bool(labels, DROPPED_OPT_IN);
}

void labels_drop_mark(json_object *labels) {
    json_object_object_del(labels, DROPPED_OPT_IN);
}

int labels_parse(json_object *labels, const struct policy *policy, struct spec *spec,
                 struct error *err) {
    *spec = usual_spec(policy);
    auto_json *given = json_new_object();
    json_each_member (member, labels) {
        auto_given_label ours = given_label_of(member);
        const char *meant = find_near_miss(member, &ours);
        if (meant && !text_is(meant, "enabled"))
            return error_set(err, ERR_INVALID,
                             "label %.80s is not known, and may be meant to narrow the sandbox; "
                             "did you mean " PREFIX "%s? Correct or remove it",
                             json_member_key(member), meant);
        if (ours.name && apply(&ours, spec, given, err) < 0)
            return error_wrap(err, "label " PREFIX "%.80s", ours.typed);
    }
    if (spec->env.count)
        qsort(spec->env.items, spec->env.count, sizeof(char *), compare_texts);
    if (policy->undo == UNDO_REQUIRED) {
        spec->undo = UNDO_REQUIRED;
        strings_free(&spec->undo_skip);
    }
    return enforce(spec, given, policy, err);
}

void spec_free(struct spec *spec) {
    free(spec->image);
    free(spec->user);
    free(spec->runtime);
    free(spec->check);
    strings_free(&spec->undo_skip);
    strings_free(&spec->env);
    strings_free(&spec->capabilities);
}

static const char *nearest_label(const char *name) {
    const char *names[COUNT(labels_table)];
    for (size_t i = 0; i < COUNT(labels_table); i++)
        names[i] = labels_table[i].name;
    return text_nearest(name, names);
}

static char *describe_typo(const struct given_label *ours, bool has_opted_in) {
    struct error err;
    bool on;
    if (text_is(ours->name, "enabled") && units_parse_switch(ours->value, &on, &err) < 0)
        return xformat("label " PREFIX "enabled: %s", err.text);
    if (find_label(ours->name) || text_starts(ours->name, "env."))
        return NULL;
    // Other tools use this prefix too, so a container that did not try to opt in is left in peace.
    const char *near = nearest_label(ours->name);
    if (!text_is(near, "enabled") && !has_opted_in)
        return NULL;
    if (!near)
        return xformat("label " PREFIX "%.80s is not known; the manual lists the labels",
                       ours->typed);
    return xformat("label " PREFIX "%.80s is not known; did you mean " PREFIX "%s?", ours->typed,
                   near);
}

char *labels_find_typos(json_object *labels) {
    auto_buf found = { 0 };
    bool has_opted_in = labels_opt_in(labels, false);
    json_each_member (member, is_one_off(labels) ? NULL : labels) {
        auto_given_label ours = given_label_of(member);
        auto_free char *typo =
            ours.name && found.length < 1000 ? describe_typo(&ours, has_opted_in) : NULL;
        if (typo)
            buf_join(&found, " ", typo);
        if (text_is_any_case(json_member_key(member), "sidebox.enabled"))
            buf_join(&found, " ",
                     "label sidebox.enabled is not known; did you mean " PREFIX "enabled?");
    }
    return found.length ? buf_take(&found) : NULL;
}
