#include "gateway/server/server.h"

#include "base/metrics.h"

static struct metric debuggers = {
    .name = "sidebox_debuggers",
    .help = "Running debuggers that this gateway is linked to.",
    .type = METRIC_GAUGE,
};
static struct metric open_calls = {
    .name = "sidebox_open_calls",
    .help = "Tool calls and streams that are under way.",
    .type = METRIC_GAUGE,
};
static struct metric apps = {
    .name = "sidebox_apps",
    .help = "Opted-in apps of this host, by whether there is a link to their sandbox.",
    .type = METRIC_GAUGE,
    .labels = { "state" },
};

void server_audit_refusal(const struct server *server, const struct caller *caller,
                          const char *tool, const struct error *err) {
    audit_refusal(server->dispatcher->audit, caller, tool, err);
}

const char *server_last_error(const struct server *server) {
    const struct services *services = &server->dispatcher->services;
    const struct local_apps *local_apps = services->local_apps;
    const char *last_error = docker_last_error(services->site->docker);
    return last_error                       ? last_error
           : local_apps->last_error         ? local_apps->last_error
           : !local_apps->is_listed         ? "the containers have not been listed"
           : server->audit_file->is_failing ? "the audit log cannot be written"
                                            : NULL;
}

void server_update_metrics(const struct server *server) {
    const struct services *services = &server->dispatcher->services;
    double by_role[ROLE_COUNT] = { 0 };
    list_each (struct session, session, &services->sessions->all)
        by_role[session->role] += link_is_ready(session->link);
    double linked = by_role[ROLE_SANDBOX];
    metric_set(&debuggers, NULL, by_role[ROLE_DEBUGGER]);
    metric_set(&apps, "linked", linked);
    metric_set(&apps, "unlinked",
               MAX(json_object_object_length(services->local_apps->entries) - linked, 0));
    metric_set(&open_calls, NULL, (double)server->dispatcher->calls.count);
}
