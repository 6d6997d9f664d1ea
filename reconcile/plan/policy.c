#include "reconcile/plan/policy.h"

#include <string.h>

#include "base/crypto.h"
#include "base/units.h"
#include "reconcile/plan/capability.h"
#include "reconcile/plan/embedded.h"

int policy_parse_image(const char *text, void *field, struct error *err) {
    if (!text_is_made_of(text, TEXT_ALNUM "._-:/@") || strchr(".-/:@", *text) ||
        strstr(text, "..") || strlen(text) > 400)
        return error_set(err, ERR_INVALID, "'%.80s' is not an image name; write it like alpine:3",
                         text);
    xreplace(field, xstrdup(text));
    return 0;
}

int policy_parse_memory(const char *text, void *field, struct error *err) {
    int64_t bytes;
    if (units_parse_size(text, &bytes, err) < 0)
        return -1;
    if (bytes < 6 << 20)
        return error_set(err, ERR_INVALID,
                         "'%.80s' is below the least that Docker takes, 6m; write it like 512m",
                         text);
    *(int64_t *)field = bytes;
    return 0;
}

int policy_parse_cpus(const char *text, void *field, struct error *err) {
    return units_parse_decimal(text, 0.01, 4096, field, err);
}

int policy_parse_pids(const char *text, void *field, struct error *err) {
    // The runtime needs a dozen threads of its own to start a link.
    return units_parse_count(text, 16, 4194304, field, err);
}

int policy_parse_sharing(const char *text, void *field, struct error *err) {
    int chosen;
    if (units_parse_choice(text, WORDS("bind", "volume"), &chosen, err) < 0)
        return -1;
    *(bool *)field = chosen == 1;
    return 0;
}

int policy_check_allow(struct policy *policy, struct error *err) {
    for (size_t i = 0; i < policy->allow.count; i++) {
        char **item = &policy->allow.items[i];
        auto_free char *kind = text_lower(xstrndup(*item, strcspn(*item, ":")));
        const char *name = strchr(*item, ':') ? strchr(*item, ':') + 1 : "";
        if (text_is(kind, "cap") && !(name = capability_name(name, err)))
            return error_wrap(err, "--allow");
        if (!text_is_one_of(kind, *name ? WORDS("cap", "runtime")
                                        : WORDS("secrets", "host-network", "host-reach", "kvm")))
            return error_set(err, ERR_INVALID,
                             "--allow: '%.80s' is not known; list secrets, host-network, "
                             "host-reach, kvm, cap:NAME or runtime:NAME",
                             *item);
        xreplace(item, xformat("%s%s%s", kind, *name ? ":" : "", name));
    }
    return 0;
}

bool policy_allows(const struct policy *policy, const char *item) {
    return strings_have(&policy->allow, item);
}

static char *name_built(const char *kind, const char *base, const char *dockerfile, unsigned size) {
    auto_free char *recipe = xformat("%s\n%.*s", base, (int)size, dockerfile);
    return xformat("sidebox-%s:%.12s", kind, crypto_sha256(recipe, strlen(recipe)).hex);
}

char *policy_toolbox_name(const struct policy *policy) {
    return name_built("toolbox", policy->toolbox_base, embedded_toolbox, embedded_toolbox_size);
}

char *policy_compose_name(const struct policy *policy) {
    return policy->compose_image ? xstrdup(policy->compose_image)
                                 : name_built("compose", policy->compose_base, embedded_compose,
                                              embedded_compose_size);
}

int policy_parse_undo(const char *text, void *field, struct error *err) {
    bool is_on;
    if (text_is_any_case(text, "required"))
        *(enum undo *)field = UNDO_REQUIRED;
    else if (units_parse_switch(text, &is_on, err) == 0)
        *(enum undo *)field = is_on ? UNDO_ON : UNDO_OFF;
    else
        return error_set(err, ERR_INVALID, "'%.80s' is not known; write on, off or required", text);
    return 0;
}
