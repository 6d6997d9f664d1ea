// The Engine's requests about containers, and about the images and volumes that they use.
// A `container` is a full ID or a name. Each request is an operation, as in docker_call.
#pragma once

#include "docker/client.h"

// All containers, unfiltered, since the Engine's filter would miss a label in another case.
// They come one at a time; see container_is_unreadable. A timeout of 0 is 30 s.
void docker_list(struct docker *docker, struct op **slot, double timeout,
                 void (*each)(void *owner, json_object *container), docker_done *done, void *owner);

// These fail with ERR_NOT_FOUND if there is no such thing.
typedef void docker_query(struct docker *docker, struct op **slot, const char *name,
                          docker_done *done, void *owner);
docker_query docker_inspect, docker_inspect_image, docker_inspect_volume;

// The first gives each image in turn. The others give { Volumes }, and the third with their
// `UsageData`, for which the Engine walks every one of them.
void docker_list_images(struct docker *docker, struct op **slot,
                        void (*each)(void *owner, json_object *image), docker_done *done,
                        void *owner);
void docker_list_volumes(struct docker *docker, struct op **slot, docker_done *done, void *owner);
void docker_measure_volumes(struct docker *docker, struct op **slot, docker_done *done,
                            void *owner);

// Asks an image's registry whether it has that, and pulls nothing.
docker_query docker_find_in_registry;

// Runs the host's ps. Each row of the reply's `Processes` has these columns.
enum { TOP_PID, TOP_PARENT, TOP_UID, TOP_GID, TOP_STATE, TOP_CPU, TOP_RSS, TOP_AGE, TOP_COMMAND };
docker_query docker_top;
// A column of such a row, which may be NULL. An ID is given as the container knows it.
const char *top_text(json_object *row, size_t column);
int64_t top_number(json_object *row, size_t column);
int64_t top_id(json_object *row, size_t column, int64_t root_id);

// One reading of a running container's counters.
docker_query docker_stats;

// Gives { Path, Kind } for each file of the container's own layer.
void docker_changes(struct docker *docker, struct op **slot, const char *container, double timeout,
                    void (*each)(void *owner, json_object *change), docker_done *done, void *owner);

struct docker_logs_request {
    const char *container;
    int64_t tail, since; // lines, or INT64_MAX for all; and nanoseconds since 1970
    bool timestamps;
    void (*received)(void *owner, struct buf *body);
    docker_done *done;
    void *owner;
    bool follows;  // until the container ends
    int64_t until; // or 0. The Engine takes the tail first, and then looks at the times
};
void docker_logs(struct docker *docker, struct op **slot,
                 const struct docker_logs_request *request);

// The writes.
void docker_create(struct docker *docker, struct op **slot, const char *name, json_object *body,
                   docker_done *done, void *owner);
void docker_put_archive(struct docker *docker, struct op **slot, const char *container,
                        const struct buf *tar, docker_done *done, void *owner);
// The same, into a folder that is there.
void docker_put_archive_in(struct docker *docker, struct op **slot, const char *container,
                           const char *folder, const struct buf *tar, docker_done *done,
                           void *owner);
docker_query docker_start, docker_kill;
// Sends the container's stop signal, and KILL after `grace` seconds.
void docker_stop(struct docker *docker, struct op **slot, const char *container, int grace,
                 docker_done *done, void *owner);
void docker_remove(struct docker *docker, struct op **slot, const char *container,
                   bool with_volumes, docker_done *done, void *owner);

// The Engine's requests that change an app. Only a key's own call makes them, and never a pass.
// There is none to send a signal: the Engine would switch the app's restart policy off.

// `verb` is start, stop, restart, pause or unpause. The app gets as long to stop as its own
// settings say.
void docker_control(struct docker *docker, struct op **slot, const char *container_id,
                    const char *verb, docker_done *done, void *owner);
// `verb` is connect or disconnect. `endpoint` is an EndpointConfig, or NULL.
void docker_change_network(struct docker *docker, struct op **slot, const char *network_id,
                           const char *verb, const char *container_id, json_object *endpoint,
                           docker_done *done, void *owner);
void docker_rename(struct docker *docker, struct op **slot, const char *container, const char *name,
                   docker_done *done, void *owner);
// `policy` is a HostConfig's RestartPolicy, or NULL for none.
void docker_set_restart_policy(struct docker *docker, struct op **slot, const char *container,
                               json_object *policy, docker_done *done, void *owner);
// `name` is REPOSITORY[:TAG].
void docker_tag_image(struct docker *docker, struct op **slot, const char *image_id,
                      const char *name, docker_done *done, void *owner);
// Answers with the volume, which may have been there before.
void docker_create_volume(struct docker *docker, struct op **slot, const char *name,
                          json_object *labels, docker_done *done, void *owner);
docker_query docker_remove_volume;
void docker_create_network(struct docker *docker, struct op **slot, json_object *body,
                           docker_done *done, void *owner);
