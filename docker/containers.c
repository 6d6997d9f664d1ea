#include "docker/containers.h"

#include <string.h>

#include <inttypes.h>

#include "base/path.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "docker/registry_auth.h"

static void call_container(struct docker *docker, struct op **slot, const char *container,
                           const char *action, struct docker_request request) {
    auto_free char *escaped = text_url_escape(container);
    auto_free char *path = xformat("/containers/%s%s", escaped, action);
    request.path = path;
    docker_call(docker, slot, &request);
}

void docker_list(struct docker *docker, struct op **slot, double timeout,
                 void (*each)(void *owner, json_object *container), docker_done *done,
                 void *owner) {
    docker_call(docker, slot,
                &(struct docker_request){ .path = "/containers/json?all=1",
                                          .timeout = timeout,
                                          .each = each,
                                          .done = done,
                                          .owner = owner });
}

void docker_inspect(struct docker *docker, struct op **slot, const char *name, docker_done *done,
                    void *owner) {
    call_container(docker, slot, name, "/json",
                   (struct docker_request){ .done = done, .owner = owner });
}

// Not escaped: an image's name was checked to be fit for a path,
// and socket proxies match on its slashes.
void docker_inspect_image(struct docker *docker, struct op **slot, const char *name,
                          docker_done *done, void *owner) {
    auto_free char *path = xformat("/images/%s/json", name);
    docker_call(docker, slot,
                &(struct docker_request){ .path = path, .done = done, .owner = owner });
}

void docker_inspect_volume(struct docker *docker, struct op **slot, const char *name,
                           docker_done *done, void *owner) {
    auto_free char *escaped = text_url_escape(name);
    auto_free char *path = xformat("/volumes/%s", escaped);
    docker_call(docker, slot,
                &(struct docker_request){ .path = path, .done = done, .owner = owner });
}

void docker_find_in_registry(struct docker *docker, struct op **slot, const char *name,
                             docker_done *done, void *owner) {
    auto_free char *path = xformat("/distribution/%s/json", name),
                   *login = registry_auth_header(name, false);
    docker_call(
        docker, slot,
        &(struct docker_request){ .path = path, .header = login, .done = done, .owner = owner });
}

// No caller can influence the arguments of ps.
void docker_top(struct docker *docker, struct op **slot, const char *name, docker_done *done,
                void *owner) {
    call_container(docker, slot, name,
                   "/top?ps_args=-ww%20-eo%20pid,ppid,uid,gid,stat,pcpu,rss,etimes,args",
                   (struct docker_request){ .done = done, .owner = owner });
}

const char *top_text(json_object *row, size_t column) {
    const char *text = json_as_text(json_at(row, column));
    return text ? text : "";
}

int64_t top_number(json_object *row, size_t column) {
    return strtoll(top_text(row, column), NULL, 10);
}

int64_t top_id(json_object *row, size_t column, int64_t root_id) {
    int64_t id = top_number(row, column);
    return id >= root_id ? id - root_id : id;
}

void docker_list_images(struct docker *docker, struct op **slot,
                        void (*each)(void *owner, json_object *image), docker_done *done,
                        void *owner) {
    docker_call(docker, slot,
                &(struct docker_request){ .path = "/images/json?all=1",
                                          .timeout = 10,
                                          .each = each,
                                          .done = done,
                                          .owner = owner });
}

void docker_list_volumes(struct docker *docker, struct op **slot, docker_done *done, void *owner) {
    docker_call(docker, slot,
                &(struct docker_request){
                    .path = "/volumes", .timeout = 10, .done = done, .owner = owner });
}

void docker_measure_volumes(struct docker *docker, struct op **slot, docker_done *done,
                            void *owner) {
    docker_call(
        docker, slot,
        &(struct docker_request){
            .path = "/system/df?type=volume", .timeout = 10, .done = done, .owner = owner });
}

void docker_stats(struct docker *docker, struct op **slot, const char *name, docker_done *done,
                  void *owner) {
    call_container(docker, slot, name, "/stats?stream=false&one-shot=true",
                   (struct docker_request){ .timeout = 5, .done = done, .owner = owner });
}

void docker_changes(struct docker *docker, struct op **slot, const char *container, double timeout,
                    void (*each)(void *owner, json_object *change), docker_done *done,
                    void *owner) {
    call_container(
        docker, slot, container, "/changes",
        (struct docker_request){ .timeout = timeout, .each = each, .done = done, .owner = owner });
}

void docker_logs(struct docker *docker, struct op **slot,
                 const struct docker_logs_request *request) {
    auto_buf action = { 0 };
    buf_format(&action,
               "/logs?stdout=1&stderr=1&follow=%d&timestamps=%d&since=%" PRId64 ".%09" PRId64,
               request->follows, request->timestamps, request->since / NANOSECONDS,
               request->since % NANOSECONDS);
    if (request->until)
        buf_format(&action, "&until=%" PRId64 ".%09" PRId64, request->until / NANOSECONDS,
                   request->until % NANOSECONDS);
    if (request->tail < INT64_MAX)
        buf_format(&action, "&tail=%" PRId64, request->tail);
    call_container(docker, slot, request->container, action.data,
                   (struct docker_request){ .timeout = request->follows ? -1 : 0,
                                            .received = request->received,
                                            .done = request->done,
                                            .owner = request->owner });
}

void docker_create(struct docker *docker, struct op **slot, const char *name, json_object *body,
                   docker_done *done, void *owner) {
    auto_free char *escaped = text_url_escape(name);
    auto_free char *path = xformat("/containers/create?name=%s", escaped);
    docker_call(docker, slot,
                &(struct docker_request){
                    .method = "POST", .path = path, .json = body, .done = done, .owner = owner });
}

void docker_put_archive_in(struct docker *docker, struct op **slot, const char *container,
                           const char *folder, const struct buf *tar, docker_done *done,
                           void *owner) {
    auto_free char *escaped = text_is(folder, "/") ? xstrdup(folder) : text_url_escape(folder),
                   *action = xformat("/archive?path=%s", escaped);
    call_container(
        docker, slot, container, action,
        (struct docker_request){ .method = "PUT", .tar = tar, .done = done, .owner = owner });
}

void docker_put_archive(struct docker *docker, struct op **slot, const char *container,
                        const struct buf *tar, docker_done *done, void *owner) {
    docker_put_archive_in(docker, slot, container, "/", tar, done, owner);
}

void docker_start(struct docker *docker, struct op **slot, const char *name, docker_done *done,
                  void *owner) {
    call_container(docker, slot, name, "/start",
                   (struct docker_request){ .method = "POST", .done = done, .owner = owner });
}

void docker_kill(struct docker *docker, struct op **slot, const char *name, docker_done *done,
                 void *owner) {
    call_container(docker, slot, name, "/kill",
                   (struct docker_request){ .method = "POST", .done = done, .owner = owner });
}

void docker_stop(struct docker *docker, struct op **slot, const char *container, int grace,
                 docker_done *done, void *owner) {
    auto_free char *action = xformat("/stop?t=%d", grace);
    call_container(docker, slot, container, action,
                   (struct docker_request){ .method = "POST", .done = done, .owner = owner });
}

void docker_remove(struct docker *docker, struct op **slot, const char *container,
                   bool with_volumes, docker_done *done, void *owner) {
    call_container(docker, slot, container, with_volumes ? "?force=1&v=1" : "?force=1",
                   (struct docker_request){ .method = "DELETE", .done = done, .owner = owner });
}

void docker_control(struct docker *docker, struct op **slot, const char *container_id,
                    const char *verb, docker_done *done, void *owner) {
    auto_free char *path = xformat("/containers/%s/%s", container_id, verb);
    // No limit, since some Engines leave the app stopped if a restart's client hangs up.
    docker_call(
        docker, slot,
        &(struct docker_request){ "POST", path, .timeout = -1, .done = done, .owner = owner });
}

void docker_change_network(struct docker *docker, struct op **slot, const char *network_id,
                           const char *verb, const char *container_id, json_object *endpoint,
                           docker_done *done, void *owner) {
    auto_free char *escaped = text_url_escape(network_id);
    auto_free char *path = xformat("/networks/%s/%s", escaped, verb);
    auto_json *body = json_new_object();
    json_set_text(body, "Container", container_id);
    json_set_shared(body, "EndpointConfig", endpoint);
    docker_call(docker, slot,
                &(struct docker_request){ "POST", path, body, .done = done, .owner = owner });
}

void docker_rename(struct docker *docker, struct op **slot, const char *container, const char *name,
                   docker_done *done, void *owner) {
    auto_free char *escaped = text_url_escape(name), *action = xformat("/rename?name=%s", escaped);
    call_container(docker, slot, container, action,
                   (struct docker_request){ .method = "POST", .done = done, .owner = owner });
}

void docker_set_restart_policy(struct docker *docker, struct op **slot, const char *container,
                               json_object *policy, docker_done *done, void *owner) {
    auto_json *body = json_new_object();
    json_set_text(json_set_object(body, "RestartPolicy"), "Name", "no");
    json_set_shared(body, "RestartPolicy", policy);
    call_container(docker, slot, container, "/update",
                   (struct docker_request){ "POST", .json = body, .done = done, .owner = owner });
}

void docker_tag_image(struct docker *docker, struct op **slot, const char *image_id,
                      const char *name, docker_done *done, void *owner) {
    const char *colon = strchrnul(path_name(name), ':');
    auto_free char *path = xformat("/images/%s/tag?repo=%.*s&tag=%s", image_id, (int)(colon - name),
                                   name, *colon ? colon + 1 : "latest");
    docker_call(docker, slot,
                &(struct docker_request){ "POST", path, .done = done, .owner = owner });
}

void docker_create_volume(struct docker *docker, struct op **slot, const char *name,
                          json_object *labels, docker_done *done, void *owner) {
    auto_json *body = json_new_object();
    json_set_text(body, "Name", name);
    json_set_shared(body, "Labels", labels);
    docker_call(
        docker, slot,
        &(struct docker_request){ "POST", "/volumes/create", body, .done = done, .owner = owner });
}

// Deleting its files can take long.
void docker_remove_volume(struct docker *docker, struct op **slot, const char *name,
                          docker_done *done, void *owner) {
    auto_free char *escaped = text_url_escape(name), *path = xformat("/volumes/%s", escaped);
    docker_call(
        docker, slot,
        &(struct docker_request){ "DELETE", path, .timeout = 600, .done = done, .owner = owner });
}

void docker_create_network(struct docker *docker, struct op **slot, json_object *body,
                           docker_done *done, void *owner) {
    docker_call(
        docker, slot,
        &(struct docker_request){ "POST", "/networks/create", body, .done = done, .owner = owner });
}
