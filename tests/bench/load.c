// Runs `true` again and again in one of four ways, and prints the median time and the rate as JSON.
//
//     load rest|mcp CLIENTS SECONDS URL APP...    with SIDEBOX_KEY
//     load exec CLIENTS SECONDS - CONTAINER...    with DOCKER_HOST
//     load spawn 1 SECONDS PROGRAM NAME           the shell, and the name to run it under
#include <ev.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "base/timer.h"
#include "docker/client.h"
#include "net/transfer.h"

struct client {
    const char *target;
    struct op *op;
    char *exec_id;
    double began;
};

static const char *way, *place;
static char *authorization;
static struct docker *docker;
static struct buf times;
static double deadline;
static int errors, active;

static void begin(struct client *client);

static void note(double began, bool is_good) {
    double took = timer_now() - began;
    buf_add(&times, &took, sizeof took);
    errors += !is_good;
}

static void end(struct client *client, bool is_good) {
    note(client->began, is_good);
    if (timer_now() < deadline)
        begin(client);
    else
        active--;
}

static void on_answer(void *owner, const struct transfer_reply *reply, const struct error *err) {
    end(owner, !err && strstr(buf_text(reply->body), "\"exit_code\":0,"));
}

static void call_gateway(struct client *client) {
    bool is_mcp = text_is(way, "mcp");
    auto_free char *body =
        xformat("%s{\"app\":\"%s\",\"command\":\"true\"}%s",
                is_mcp ? "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/"
                         "call\",\"params\":{\"name\":\"sandbox_exec_command\",\"arguments\":"
                       : "",
                client->target, is_mcp ? "}}" : "");
    transfer_start(&client->op, &(struct transfer_request){
                                    .endpoint = &(struct endpoint){ .url = place },
                                    .method = "POST",
                                    .path = is_mcp ? "/mcp" : "/v1/tools/sandbox_exec_command",
                                    .headers = WORDS(authorization),
                                    .body = body,
                                    .body_length = strlen(body),
                                    .limit = 1 << 20,
                                    .done = on_answer,
                                    .owner = client });
}

static void ask_engine(struct client *client, const char *path, json_object *body,
                       docker_done *done) {
    docker_call(docker, &client->op,
                &(struct docker_request){ .method = body ? "POST" : NULL,
                                          .path = path,
                                          .json = body,
                                          .done = done,
                                          .owner = client });
}

static void on_inspected(void *owner, const struct docker_reply *reply, const struct error *err) {
    end(owner, !err && json_get(reply->json, "ExitCode") && !json_get_int(reply->json, "ExitCode"));
}

static void on_ran(void *owner, const struct docker_reply *reply, const struct error *err) {
    auto_free char *path = xformat("/exec/%s/json", ((struct client *)owner)->exec_id);
    ask_engine(owner, path, NULL, on_inspected);
}

static void on_created(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct client *client = owner;
    xreplace(&client->exec_id, xstrdup(json_get_text_or(reply->json, "Id", "none")));
    auto_free char *path = xformat("/exec/%s/start", client->exec_id);
    auto_json *body = json_new_object();
    ask_engine(client, path, body, on_ran);
}

static void begin(struct client *client) {
    client->began = timer_now();
    if (!docker) {
        call_gateway(client);
        return;
    }
    auto_free char *path = xformat("/containers/%s/exec", client->target);
    auto_json *body = json_new_object();
    json_set_words(body, "Cmd", WORDS("sh", "-c", "true"));
    json_set_bool(body, "AttachStdout", true);
    json_set_bool(body, "AttachStderr", true);
    ask_engine(client, path, body, on_created);
}

static void spawn(const char *name) {
    double began = timer_now();
    pid_t pid;
    int status = -1;
    if (posix_spawn(&pid, place, NULL, NULL, (char *const *)WORDS(name, "-c", "true"),
                    (char *const *)WORDS("HOME=/", "SHELL=/bin/sh")) == 0)
        waitpid(pid, &status, 0);
    note(began, status == 0);
}

static void run_clients(int count, char **targets, int target_count) {
    struct error err;
    docker = text_is(way, "exec") ? must(docker_new(&err)) : NULL;
    authorization =
        xformat("Authorization: Bearer %s", docker ? "" : (char *)must(getenv("SIDEBOX_KEY")));
    auto_free struct client *clients = xalloc((size_t)count * sizeof *clients);
    for (active = 0; active < count; active++) {
        clients[active].target = targets[active % target_count];
        begin(&clients[active]);
    }
    while (active)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    if (argc < 6) {
        fputs("usage: load rest|mcp|exec|spawn CLIENTS SECONDS PLACE TARGET...\n", stderr);
        return 2;
    }
    way = argv[1];
    place = argv[4];
    double began = timer_now();
    deadline = began + strtod(argv[3], NULL);
    if (!text_is(way, "spawn"))
        run_clients((int)strtol(argv[2], NULL, 10), argv + 5, argc - 5);
    while (timer_now() < deadline)
        spawn(argv[5]);
    size_t count = times.length / sizeof(double);
    double *all = must(times.data);
    qsort(all, count, sizeof *all, compare);
    printf("{\"median_ms\":%.4f,\"per_second\":%.1f,\"errors\":%d}\n", all[count / 2] * 1000,
           (double)count / (timer_now() - began), errors);
    return 0;
}
