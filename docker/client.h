// Requests to the Docker Engine. The API version is agreed before the first one, and again after
// any failed connection.
//
// Errors: ERR_NOT_FOUND and ERR_CONFLICT are the Engine's own 404 and 409; ERR_FORBIDDEN is a
// proxy's or plugin's refusal; ERR_DISCONNECTED means no whole answer; the rest is ERR_UNAVAILABLE.
#pragma once

#include "docker/engine.h"

struct docker_reply {
    json_object *json;     // the body, unless a callback took it as it came
    const char *path_stat; // the archive API's header, or NULL
};

// `reply` is never NULL, but is empty after an error.
typedef void docker_done(void *owner, const struct docker_reply *reply, const struct error *err);

struct docker_request {
    const char *method; // NULL for GET
    const char *path;   // without the version; names in it are already escaped
    json_object *json;
    const struct buf *tar; // a body instead of `json`
    const char *header;
    double timeout;      // 0 for 30 s; negative for none
    double idle_timeout; // 0 for none

    void (*opened)(void *owner);                     // optional: a successful head has come
    void (*each)(void *owner, json_object *value);   // optional: each object of a stream or array
    void (*received)(void *owner, struct buf *body); // optional: raw bytes, to consume
    docker_done *done;
    void *owner;
};

void docker_call(struct docker *docker, struct op **slot, const struct docker_request *request);
