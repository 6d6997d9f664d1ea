#include "gateway/tools/app/describe.h"

#include <sys/param.h>

#include "base/timestamp.h"
#include "docker/inspect.h"
#include "gateway/filter/mask.h"
#include "gateway/tools/observe.h"

enum { HEALTH_CHECKS_SHOWN = 3 };

// Takes the text.
static void set_owned(json_object *object, const char *key, char *text) {
    json_set_text(object, key, text);
    free(text);
}

static void set_time(json_object *result, const char *key, json_object *app, const char *field) {
    int64_t time = container_time(app, field);
    json_set_text(result, key, time ? timestamp_format(time, true).text : NULL);
}

static void describe_state(json_object *result, json_object *app, const struct masker *masker) {
    json_object *state = json_get(app, "State"), *host = json_get(app, "HostConfig");
    json_set_text(result, "state", state_name(container_state(app)));
    json_set_int(result, "exit_code", container_exit_code(app));
    json_set_bool(result, "oom_killed", json_get_bool(state, "OOMKilled"));
    if (*json_get_text_or(state, "Error", ""))
        set_owned(result, "error", mask_log(masker, json_get_text(state, "Error")));
    json_set_int(result, "restarts", json_get_int(app, "RestartCount"));
    const char *policy = json_get_text_or(json_get(host, "RestartPolicy"), "Name", "");
    json_set_text(result, "restart_policy", *policy ? policy : "no");
    set_time(result, "started_at", app, "StartedAt");
    set_time(result, "finished_at", app, "FinishedAt");
    if (json_get_int(host, "Memory"))
        json_set_int(result, "memory_limit_bytes", json_get_int(host, "Memory"));
}

static void describe_health(json_object *result, json_object *app, const struct masker *masker) {
    json_object *reported = container_health(app), *log = json_get(reported, "Log");
    if (!reported)
        return;
    json_object *health = json_set_object(result, "health");
    json_set_text(health, "status", json_get_text(reported, "Status"));
    json_set_int(health, "failing_streak", json_get_int(reported, "FailingStreak"));
    set_owned(
        health, "command",
        mask_arguments(masker, json_get(json_get(json_get(app, "Config"), "Healthcheck"), "Test")));
    json_object *checks = json_set_array(health, "checks");
    for (size_t i = json_length(log) - MIN(json_length(log), HEALTH_CHECKS_SHOWN);
         i < json_length(log); i++) {
        json_object *check = json_push_object(checks);
        json_set_int(check, "exit_code", json_get_int(json_at(log, i), "ExitCode"));
        set_owned(check, "output",
                  mask_log(masker, json_get_text_or(json_at(log, i), "Output", "")));
    }
}

static void describe_process(json_object *result, json_object *app, const struct masker *masker) {
    json_object *config = json_get(app, "Config");
    auto_json *command = json_new_array();
    json_push_text(command, json_get_text_or(app, "Path", ""));
    json_each (argument, json_get(app, "Args"))
        json_push(command, json_object_get(argument));
    json_set_text(result, "image", json_get_text(config, "Image"));
    set_owned(result, "command", mask_arguments(masker, command));
    json_set_text(result, "user",
                  *json_get_text_or(config, "User", "") ? json_get_text(config, "User") : "root");
    json_set_text(result, "working_dir",
                  *json_get_text_or(config, "WorkingDir", "") ? json_get_text(config, "WorkingDir")
                                                              : "/");
    json_object *env = json_set_array(result, "env");
    json_each (variable, json_get(config, "Env")) {
        auto_free char *masked =
            mask_variable(masker, json_as_text(variable) ? json_as_text(variable) : "");
        json_push_text(env, masked);
    }
}

void describe_ports(json_object *result, json_object *app) {
    json_object *live = json_get(json_get(app, "NetworkSettings"), "Ports"),
                *ports = json_set_array(result, "ports");
    json_each_member (member, json_first_member(live)
                                  ? live
                                  : json_get(json_get(app, "HostConfig"), "PortBindings")) {
        char *protocol;
        json_object *port = json_push_object(ports);
        json_set_int(port, "port", strtol(json_member_key(member), &protocol, 10));
        json_set_text(port, "protocol", protocol + (*protocol == '/'));
        json_object *published = json_set_array(port, "published");
        json_each (binding, json_member_value(member)) {
            const char *host = json_get_text_or(binding, "HostIp", "");
            auto_free char *address = xformat("%s:%s", *host ? host : "0.0.0.0",
                                              json_get_text_or(binding, "HostPort", ""));
            json_push_text(published, address);
        }
    }
}

static void describe_surroundings(json_object *result, json_object *app) {
    json_object *networks = json_set_array(result, "networks");
    json_each_member (member, container_networks(app)) {
        json_object *network = json_push_object(networks);
        json_set_text(network, "name", json_member_key(member));
        json_set_text(network, "address", json_get_text(json_member_value(member), "IPAddress"));
        json_set_shared(network, "aliases", json_get(json_member_value(member), "Aliases"));
    }
    json_set(result, "mounts", container_describe_mounts(app));
}

void describe_app(json_object *result, json_object *app, bool has_tags) {
    auto_masker masker = { .has_tags = has_tags };
    masker_learn(&masker, app);
    json_set_text(result, "app", container_name(app));
    describe_state(result, app, &masker);
    describe_health(result, app, &masker);
    describe_process(result, app, &masker);
    describe_ports(result, app);
    describe_surroundings(result, app);
    compose_describe(result, app);
}
