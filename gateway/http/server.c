#include "gateway/http/server.h"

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
    audit_refusal(server->dispatcher->services.audit, caller, tool, err);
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

// With a NULL key, for the whole host.
static void set_gauges(const struct server *server, const struct key *key) {
    const struct services *services = &server->dispatcher->services;
    double by_role[ROLE_COUNT] = { 0 }, reached = 0;
    json_each_member (member, services->local_apps->entries)
        reached += !key || key_reaches(key, entry_of(json_member_value(member)).name);
    list_each (struct session, session, &services->sessions->all) {
        const char *name = local_apps_name(services->local_apps, session->app_id);
        by_role[session->role] +=
            link_is_ready(session->link) && (!key || (name && key_reaches(key, name)));
    }
    const struct budget *calls = &server->dispatcher->budget;
    metric_set(&debuggers, NULL, by_role[ROLE_DEBUGGER]);
    metric_set(&apps, "linked", by_role[ROLE_SANDBOX]);
    metric_set(&apps, "unlinked", MAX(reached - by_role[ROLE_SANDBOX], 0));
    metric_set(&open_calls, NULL,
               (double)(key ? budget_held_by(calls, key->digest.hex) : calls->used));
}

void server_update_metrics(const struct server *server) {
    set_gauges(server, NULL);
}

void server_write_metrics(const struct server *server, const struct key *key, struct buf *out) {
    set_gauges(server, key_reaches_all(key) ? NULL : key);
    if (key_reaches_all(key)) {
        metrics_write(out);
        return;
    }
    metric_write(&apps, out);
    metric_write(&debuggers, out);
    metric_write(&open_calls, out);
}
