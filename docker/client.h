// Requests to the Docker Engine. The API version is agreed before the first one, and again after
// any failed connection.
//
// Errors: ERR_NOT_FOUND and ERR_CONFLICT are the Engine's own 404 and 409; ERR_FORBIDDEN is a
// proxy's or plugin's refusal; ERR_DISCONNECTED means no whole answer; the rest is ERR_UNAVAILABLE.
#pragma once

#include "base/json.h"
#include "base/op.h"

struct docker;
struct docker_host;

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

struct docker *docker_new(struct error *err);
void docker_free(struct docker *docker); // after every request has ended

void docker_call(struct docker *docker, struct op **slot, const struct docker_request *request);

// Inspects the container with this full ID or valid name. ERR_NOT_FOUND if there is none.
void docker_inspect(struct docker *docker, struct op **slot, const char *container,
                    docker_done *done, void *owner);

// Calls back once the version is agreed. The three below need that to have happened once.
void docker_connect(struct docker *docker, struct op **slot, op_done *done, void *owner);
const char *docker_api_version(const struct docker *docker);
json_object *docker_info(const struct docker *docker); // lent until the loop's next turn
int64_t docker_time(const struct docker *docker);      // up to a second behind the Engine's clock

// Makes the next request agree on the version again.
void docker_forget_version(struct docker *docker);

const struct docker_host *docker_get_host(const struct docker *docker);

// Lends why the Engine cannot be used just now, or NULL.
const char *docker_last_error(const struct docker *docker);

// `give_up` runs when the Engine has been away for `seconds`, or is one that we cannot work with.
void docker_set_timeout(struct docker *docker, double seconds, op_done *give_up, void *owner);
