#include "docker/control.h"

#include "base/text.h"

void docker_control(struct docker *docker, struct op **slot, const char *container_id,
                    const char *verb, docker_done *done, void *owner) {
    auto_free char *path = xformat("/containers/%s/%s", container_id, verb);
    // No limit, since some Engines leave the app stopped if a restart's client hangs up.
    docker_call(
        docker, slot,
        &(struct docker_request){ "POST", path, .timeout = -1, .done = done, .owner = owner });
}

void docker_change_network(struct docker *docker, struct op **slot, const char *network_id,
                           const char *verb, const char *container_id, const char *alias,
                           docker_done *done, void *owner) {
    auto_free char *escaped = text_url_escape(network_id);
    auto_free char *path = xformat("/networks/%s/%s", escaped, verb);
    auto_json *body = json_new_object();
    json_set_text(body, "Container", container_id);
    if (alias)
        json_set_words(json_set_object(body, "EndpointConfig"), "Aliases", WORDS(alias));
    docker_call(docker, slot,
                &(struct docker_request){ "POST", path, body, .done = done, .owner = owner });
}
