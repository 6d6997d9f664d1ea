#include "docker/engine.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "docker/engine_internal.h"

// API 1.41 is Engine 20.10. 1.51 is the newest that sidebox is tested with.
enum { OLDEST_MINOR = 41, NEWEST_MINOR = 51 };

struct docker {
    struct docker_host host;
    char version[16];
    json_object *info;
    bool agreed;
    struct op *handshake;
    struct list waiting;
    int64_t clock_offset;

    struct error last_error;
    double timeout;
    struct op *countdown;
    op_done *give_up;
    void *owner;
};

struct docker *docker_new(struct error *err) {
    struct docker *docker = xalloc(sizeof *docker);
    if (docker_host_from_environment(&docker->host, err) == 0)
        return docker;
    docker_free(docker);
    return NULL;
}

void docker_free(struct docker *docker) {
    if (!docker)
        return;
    op_cancel(&docker->handshake);
    op_cancel(&docker->countdown);
    json_object_put(docker->info);
    docker_host_free(&docker->host);
    free(docker);
}

static void on_timeout(void *owner) {
    struct docker *docker = owner;
    docker->give_up(docker->owner, &docker->last_error);
}

static void note_error(struct docker *docker, const struct error *err) {
    docker->agreed = false;
    docker->last_error = *err;
    bool hopeless = err->kind == ERR_INVALID;
    if (docker->give_up && (hopeless || !docker->countdown))
        timer_start(&docker->countdown, hopeless ? 0 : docker->timeout, on_timeout, docker);
}

void engine_note_answer(struct docker *docker, const struct transfer_reply *reply) {
    const char *date = transfer_header(reply, "Date");
    time_t seconds = date ? curl_getdate(date, NULL) : -1;
    if (seconds > 0 && seconds < INT64_MAX / NANOSECONDS)
        docker->clock_offset = seconds * NANOSECONDS - timestamp_now();
    docker->last_error.kind = ERR_NONE;
    op_cancel(&docker->countdown);
}

int engine_judge_status(const char *method, const char *path, int status, const struct buf *body,
                        struct error *err) {
    if ((status >= 200 && status < 300) || status == 304)
        return 0;
    auto_json *json = NULL;
    json_parse(body->data, body->length, JSON_MAX_VALUES, &json, err);
    const char *message = json_get_text(json, "message");
    auto_free char *said = text_tidy(message ? message : buf_text(body));
    int route = (int)strcspn(path, "?");

    // A proxy's 404 says nothing about the container, and must not be taken for its removal.
    bool from_engine = (message && !text_is(message, "page not found")) || text_is(method, "HEAD");
    if (status == 401 || status == 403 || status == 405 || (status == 404 && !from_engine))
        return error_set(err, ERR_FORBIDDEN,
                         "%s %.*s was refused with %d (%.200s). If a socket proxy is in between, "
                         "allow this endpoint",
                         method, route, path, status, message ? said : "no reason given");
    if (status == 404 || status == 409)
        return error_set(err, status == 404 ? ERR_NOT_FOUND : ERR_CONFLICT, "%s", said);
    return error_set(err, status >= 502 && status <= 504 ? ERR_DISCONNECTED : ERR_UNAVAILABLE,
                     "the Engine answered %d: %.700s", status, said);
}

int engine_judge(struct docker *docker, const char *method, const char *path,
                 const struct transfer_reply *reply, const struct error *failure,
                 struct error *err) {
    // An upload that the Engine refuses is cut off, but the refusal is the better news.
    if (failure && reply->status < 400) {
        docker->agreed = false;
        if (reply->sent)
            return error_set(err, failure->kind, "%s %.*s got no whole answer from the Engine",
                             method, (int)strcspn(path, "?"), path);
        docker_host_explain(&docker->host, reply->os_error, failure->text, err);
        note_error(docker, err);
        return -1;
    }
    int result = engine_judge_status(method, path, reply->status, reply->body, err);
    // 400 is also how an upgraded Engine refuses our version.
    if (result < 0 && (reply->status == 400 || err->kind == ERR_DISCONNECTED))
        docker->agreed = false;
    return result;
}

static void end_handshake(struct docker *docker, const struct error *err) {
    docker->agreed = !err;
    if (err)
        note_error(docker, err);
    waiters_wake(&docker->waiting, err);
}

static void ask(struct docker *docker, const char *path,
                void (*done)(void *, const struct transfer_reply *, const struct error *)) {
    transfer_start(&docker->handshake,
                   &(struct transfer_request){ .endpoint = &docker->host.endpoint,
                                               .method = "GET",
                                               .path = path,
                                               .timeout = 10,
                                               .limit = 4 << 20,
                                               .done = done,
                                               .owner = docker });
}

static void on_info(void *owner, const struct transfer_reply *reply, const struct error *failure) {
    struct docker *docker = owner;
    json_object *info = NULL;
    struct error err;
    if (engine_judge(docker, "GET", "/info", reply, failure, &err) < 0) {
        end_handshake(docker, &err);
    } else if (json_parse(reply->body->data, reply->body->length, SIZE_MAX, &info, &err) < 0) {
        error_format(&err, ERR_UNAVAILABLE, "the answer to GET /info is %s", err.text);
        end_handshake(docker, &err);
    } else {
        json_object_put(docker->info);
        docker->info = info;
        engine_note_answer(docker, reply);
        end_handshake(docker, NULL);
    }
}

static int agree_on_version(struct docker *docker, const struct transfer_reply *reply,
                            struct error *err) {
    const char *offered = transfer_header(reply, "Api-Version");
    if (transfer_header(reply, "Libpod-Api-Version"))
        return error_set(
            err, ERR_INVALID,
            "%s is Podman, which sidebox does not support: there a sandbox would block "
            "the removal of its app. Point DOCKER_HOST at a Docker Engine",
            docker->host.name);
    if (text_is(transfer_header(reply, "Ostype"), "windows"))
        return error_set(err, ERR_INVALID,
                         "this Engine runs Windows containers; switch it to Linux");
    if (!text_starts(offered, "1."))
        return error_set(err, ERR_UNAVAILABLE,
                         "%s answers, but not as a Docker Engine. Check DOCKER_HOST",
                         docker->host.name);
    long minor = strtol(offered + 2, NULL, 10);
    if (minor < OLDEST_MINOR)
        return error_set(err, ERR_INVALID,
                         "the Engine's API %.20s is too old; upgrade to Docker 20.10 or later",
                         offered);
    snprintf(docker->version, sizeof docker->version, "1.%d", (int)MIN(minor, NEWEST_MINOR));
    return 0;
}

static void on_ping(void *owner, const struct transfer_reply *reply, const struct error *failure) {
    struct docker *docker = owner;
    struct error err;
    if (engine_judge(docker, "GET", "/_ping", reply, failure, &err) < 0 ||
        agree_on_version(docker, reply, &err) < 0) {
        end_handshake(docker, &err);
        return;
    }
    auto_free char *path = xformat("/v%s/info", docker->version);
    ask(docker, path, on_info);
}

static void on_already_agreed(void *owner) {
    end_handshake(owner, NULL);
}

void docker_connect(struct docker *docker, struct op **slot, op_done *done, void *owner) {
    waiters_join(&docker->waiting, slot, done, owner);
    if (docker->handshake)
        return;
    if (docker->agreed)
        timer_start(&docker->handshake, 0, on_already_agreed, docker);
    else
        ask(docker, "/_ping", on_ping);
}

bool engine_is_agreed(const struct docker *docker) {
    return docker->agreed;
}

void docker_forget_version(struct docker *docker) {
    docker->agreed = false;
}

const char *docker_api_version(const struct docker *docker) {
    return docker->version;
}

json_object *docker_info(const struct docker *docker) {
    return docker->info;
}

int64_t docker_time(const struct docker *docker) {
    return timestamp_now() + docker->clock_offset;
}

// A date in a header has whole seconds. If it agrees with our clock, that is most likely the same.
int64_t docker_time_doubt(const struct docker *docker) {
    return docker->clock_offset <= 0 && docker->clock_offset > -2 * NANOSECONDS ? 0
                                                                                : NANOSECONDS / 2;
}

int64_t docker_latest_time(const struct docker *docker) {
    return docker_time_doubt(docker) ? docker_time(docker) + NANOSECONDS / 2 : timestamp_now();
}

const struct docker_host *docker_get_host(const struct docker *docker) {
    return &docker->host;
}

const char *docker_last_error(const struct docker *docker) {
    if (docker->last_error.kind)
        return docker->last_error.text;
    return docker->info ? NULL : "the Docker Engine has not answered yet";
}

void docker_set_timeout(struct docker *docker, double seconds, op_done *give_up, void *owner) {
    docker->timeout = seconds;
    docker->give_up = give_up;
    docker->owner = owner;
}
