#include "gateway/history/identity.h"

#include <string.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "docker/inspect.h"
#include "gateway/api/entry.h"

// Whoever built the image could give it another app's labels, and `docker commit` does.
static bool is_given_a_slot(json_object *container, json_object *image) {
    for (const char *const *name =
             WORDS("com.docker.swarm.task.name", "com.docker.compose.container-number");
         *name; name++) {
        const char *value = json_get_text(container_labels(container), *name);
        if (value)
            return !json_get(container_labels(image), *name);
    }
    return false;
}

static void set_service(json_object *traits, json_object *container) {
    auto_json *json = entry_describe("", "", container_labels(container), false, "");
    struct app_entry entry = entry_of(json);
    const char *stack = json_get_text(container_labels(container), "com.docker.stack.namespace");
    if (!entry.service || !entry.slot || !(entry.is_task || entry.project))
        return;
    json_set_text(traits, "project", entry.is_task ? stack : entry.project);
    json_set_text(traits, "service", entry.service);
    json_set_format(traits, "replica", "%s%s%s.%s", entry.is_task ? "" : entry.project,
                    entry.is_task ? "" : "/", entry.service, entry.slot);
}

char *identity_repository(const char *image) {
    for (const char *const *usual = WORDS("docker.io/", "library/"); *usual; usual++)
        image += text_starts(image, *usual) ? strlen(*usual) : 0;
    char *name = xstrndup(image, strcspn(image, "@")), *tag = strrchr(name, ':');
    if (tag && !strchr(tag, '/') && !text_starts(name, "sha256:"))
        *tag = '\0';
    return name;
}

// Apps that have nothing to do with each other bind the same socket, or the same time zone.
static bool holds_own_data(json_object *mount) {
    const char *source = json_get_text_or(mount, "Source", "");
    if (text_is(json_get_text(mount, "Type"), "volume"))
        return *source;
    for (const char *const *shared = WORDS("/dev", "/etc", "/proc", "/run", "/sys", "/var/run");
         *shared; shared++)
        if (path_within(source, *shared))
            return false;
    return json_get_bool(mount, "RW") && strlen(source) > 1 && !text_is(source, "/tmp");
}

json_object *identity_traits(json_object *container, json_object *image) {
    json_object *traits = json_new_object(), *mounts = json_set_array(traits, "mounts");
    json_set_text(traits, "name", container_name(container));
    if (is_given_a_slot(container, image))
        set_service(traits, container);
    auto_free char *repository =
        identity_repository(json_get_text_or(json_get(container, "Config"), "Image", ""));
    json_set_text(traits, "repository", repository);
    json_each (mount, json_get(container, "Mounts"))
        if (holds_own_data(mount))
            json_push_text(mounts, json_get_text(mount, "Source"));
    return traits;
}

static bool has(json_object *list, const char *text) {
    json_each (item, list)
        if (text_is(json_as_text(item), text))
            return true;
    return false;
}

static bool share_a_mount(json_object *old, json_object *traits) {
    json_each (source, json_get(traits, "mounts"))
        if (has(json_get(old, "mounts"), json_as_text(source)))
            return true;
    return false;
}

// A database from before there was history has only what its changes show: a name, which for a
// Swarm task was its replica; the `containers` that made them; and their mounts.
static bool continues_migrated(json_object *old, json_object *traits, const char *container_id) {
    const char *name = json_get_text_or(old, "name", "");
    return has(json_get(old, "containers"), container_id) ||
           text_is(json_get_text(traits, "replica"), name) ||
           (text_is(json_get_text(traits, "name"), name) &&
            (json_get(traits, "replica") || share_a_mount(old, traits)));
}

static bool have_same(json_object *old, json_object *traits, const char *key) {
    return text_is(json_get_text(old, key), json_get_text_or(traits, key, ""));
}

bool identity_continues(json_object *old, json_object *traits, const char *container_id) {
    if (json_get(old, "containers"))
        return continues_migrated(old, traits, container_id);
    if (json_get(old, "replica") && json_get(traits, "replica"))
        return have_same(old, traits, "replica");
    return have_same(old, traits, "name") &&
           (have_same(old, traits, "repository") || share_a_mount(old, traits));
}
