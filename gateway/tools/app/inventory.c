#include "gateway/tools/app/inventory.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "docker/inspect.h"

static void describe_app(json_object *app, json_object *container) {
    json_set_text(app, "app", container_name(container));
    json_set_shared(app, "service",
                    json_get(container_labels(container), "com.docker.compose.service"));
    json_set_text(app, "state", state_name(container_state(container)));
    json_set_shared(app, "status", json_get(container, "Status"));
    json_set_shared(app, "image", json_get(container, "Image"));
    json_object *ports = json_set_array(app, "ports");
    json_each (port, json_get(container, "Ports")) {
        auto_free char *text =
            xformat("%s:%" PRId64 "->%" PRId64 "/%s", json_get_text_or(port, "IP", ""),
                    json_get_int(port, "PublicPort"), json_get_int(port, "PrivatePort"),
                    json_get_text_or(port, "Type", ""));
        if (json_get(port, "PublicPort") && !text_starts(text, "::"))
            json_push_text(ports, text);
    }
}

static json_object *list_users(const struct inventory *inventory, const char *volume) {
    json_object *users = json_new_array();
    json_each (container, inventory->apps)
        json_each (mount, json_get(container, "Mounts"))
            if (text_is(json_get_text(mount, "Name"), volume)) {
                json_object *user = json_push_object(users);
                json_set_text(user, "app", container_name(container));
                json_set_shared(user, "path", json_get(mount, "Destination"));
            }
    return users;
}

// Lends the name of the app that had it last, or NULL.
static const char *last_user(const struct inventory *inventory, const char *volume) {
    json_each (revision, inventory->revisions) {
        auto_strings names = { 0 };
        strings_split(&names, json_get_text_or(revision, "volumes", ""));
        if (strings_have(&names, volume))
            return json_get_text(revision, "app");
    }
    return NULL;
}

static bool is_labelled(json_object *volume, const char *project) {
    json_object *labels = json_get(volume, "Labels");
    return text_is_any_case(json_get_text(labels, "com.docker.compose.project"), project) ||
           text_is(json_get_text(labels, "com.docker.stack.namespace"), project);
}

// One that only other containers use is theirs, whatever its label says.
static void add_volume(json_object *volumes, const struct inventory *inventory,
                       json_object *volume) {
    const char *name = json_get_text_or(volume, "Name", "");
    auto_json *users = list_users(inventory, name);
    const char *before = json_length(users) ? NULL : last_user(inventory, name);
    if (!json_length(users) &&
        (json_get(inventory->others, name) || !(before || is_labelled(volume, inventory->project))))
        return;
    json_object *described = json_push_object(volumes);
    int64_t created;
    json_set_text(described, "name", name);
    json_set_shared(described, "size_bytes", json_get(inventory->sizes, name));
    if (timestamp_parse(json_get_text(volume, "CreatedAt"), &created))
        json_set_text(described, "created_at", timestamp_format(created, false).text);
    json_set_shared(described, "used_by", users);
    json_set_text(described, "last_used_by", before);
}

static void add_networks(json_object *networks, json_object *container) {
    json_each_member (member, container_networks(container)) {
        json_object *network = NULL;
        json_each (known, networks)
            network =
                text_is(json_get_text(known, "name"), json_member_key(member)) ? known : network;
        if (!network)
            json_set_text(network = json_push_object(networks), "name", json_member_key(member));
        json_push_text(json_ensure_array(network, "apps"), container_name(container));
    }
}

static bool is_listed(json_object *images, json_object *revision) {
    json_each (image, images)
        if (json_object_equal(json_get(image, "id"), json_get(revision, "image_id")) &&
            json_object_equal(json_get(image, "app"), json_get(revision, "app")))
            return true;
    return false;
}

static bool is_running(const struct inventory *inventory, json_object *revision) {
    json_each (container, inventory->apps)
        if (text_is(container_name(container), json_get_text_or(revision, "app", "")) &&
            json_object_equal(json_get(container, "ImageID"), json_get(revision, "image_id")))
            return true;
    return false;
}

static void add_image(json_object *images, const struct inventory *inventory,
                      json_object *revision) {
    json_object *found = json_get(inventory->images, json_get_text_or(revision, "image_id", ""));
    if (!found || is_listed(images, revision) || is_running(inventory, revision))
        return;
    json_object *image = json_push_object(images);
    json_set_shared(image, "image", json_get(revision, "image"));
    json_set_shared(image, "id", json_get(revision, "image_id"));
    json_set_shared(image, "digest", json_get(revision, "image_digest"));
    json_set_shared(image, "size_bytes", json_get(found, "Size"));
    json_set_shared(image, "app", json_get(revision, "app"));
    json_set_shared(image, "revision", json_get(revision, "number"));
}

void inventory_describe(json_object *result, const struct inventory *inventory) {
    json_object *apps = json_set_array(result, "apps"),
                *volumes = json_set_array(result, "volumes"),
                *networks = json_set_array(result, "networks"),
                *images = json_set_array(result, "images");
    json_each (container, inventory->apps) {
        describe_app(json_push_object(apps), container);
        add_networks(networks, container);
    }
    json_each (volume, json_length(apps) ? inventory->volumes : NULL)
        add_volume(volumes, inventory, volume);
    json_each (revision, inventory->revisions)
        add_image(images, inventory, revision);
    json_sort(apps);
    json_sort(volumes);
    json_sort(networks);
}
