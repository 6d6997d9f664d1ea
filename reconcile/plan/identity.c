#include "reconcile/plan/identity.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "reconcile/plan/labels.h"

struct sandbox_name sandbox_name(const char *app_id, enum role role) {
    struct sandbox_name name;
    snprintf(name.text, sizeof name.text, "sidebox-%.12s%.*s", app_id, ROLE_LONGEST_SUFFIX,
             roles[role].suffix);
    return name;
}

const char *sandbox_app_id(const char *name, json_object *labels, enum role *role) {
    const char *app_id = json_get_text(labels, LABEL_APP);
    for (enum role named = 0; text_is_hex(app_id, ID_LENGTH) && named < ROLE_COUNT; named++) {
        if (!text_is(name, sandbox_name(app_id, named).text))
            continue;
        if (role)
            *role = named;
        return app_id;
    }
    return NULL;
}

bool container_is_app(const struct policy *policy, const char *name, json_object *labels) {
    return labels_opt_in(labels, strings_match(&policy->include, name)) &&
           !sandbox_app_id(name, labels, NULL) && !name_is_parked(name);
}

bool container_is_chore(json_object *container) {
    return text_starts(container_name(container), CHORE_PREFIX) &&
           json_get(container_labels(container), LABEL_CHORE);
}

void labels_set_unmanaged(json_object *labels) {
    for (const char *const *name =
             WORDS("com.docker.compose.project", "com.docker.compose.service");
         *name; name++)
        json_set_text(labels, *name, "");
    for (const char *const *name =
             WORDS("sandbox.enabled", "traefik.enable", "com.centurylinklabs.watchtower.enable");
         *name; name++)
        json_set_text(labels, *name, "false");
}

bool sandbox_is_of_included(json_object *labels) {
    return text_is(json_get_text(labels, LABEL_INCLUDED), "true");
}
