#include "gateway/gateway.h"

#include <string.h>

#include "base/metrics.h"
#include "gateway/call/call.h"
#include "gateway/server/routes.h"
#include "gateway/server/stream_socket.h"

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

static void on_app_changed(struct local_apps *local_apps, const char *app_id, bool is_gone) {
    sessions_note_change(&CONTAINER_OF(local_apps, struct gateway, local_apps)->sessions, app_id,
                         is_gone);
}

static int check_origins(const struct strings *origins, struct error *err) {
    for (size_t i = 0; i < origins->count; i++)
        if (!strstr(origins->items[i], "://") &&
            !text_is_one_of(origins->items[i], WORDS("*", "null")))
            return error_set(
                err, ERR_INVALID,
                "--allowed-origins: '%.80s' has no scheme; write it like http://localhost:3000",
                origins->items[i]);
    return 0;
}

struct gateway *gateway_start(const struct site *site, const struct gateway_options *options,
                              struct error *err) {
    struct gateway *gateway = xalloc(sizeof *gateway);
    *gateway = (struct gateway){
        .site = site,
        .options = options,
        .local_apps = { .docker = site->docker,
                        .node_setting = options->node,
                        .changed = on_app_changed },
        .sessions = { .site = site },
    };
    struct http_options http = { options->listen, options->tls_cert, options->tls_key,
                                 routes_handle, gateway };
    if (check_origins(&options->allowed_origins, err) < 0 ||
        keyring_open(&gateway->keyring, options->keys_file, err) < 0 ||
        audit_open(&gateway->audit, options->audit_log, &gateway->keyring.secrets, err) < 0 ||
        peers_open(&gateway->peers, &options->peers, options->tls_cert, options->tls_ca, err) < 0 ||
        !(gateway->server = http_server_start(&http, err))) {
        gateway_free(gateway);
        return NULL;
    }
    local_apps_open(&gateway->local_apps);
    return gateway;
}

void gateway_free(struct gateway *gateway) {
    if (!gateway)
        return;
    calls_end_for_shutdown(gateway);
    stream_sockets_close(gateway);
    http_server_stop(gateway->server);
    op_cancel(&gateway->key_check);
    sessions_close(&gateway->sessions);
    local_apps_close(&gateway->local_apps);
    peers_close(&gateway->peers);
    audit_close(&gateway->audit);
    keyring_close(&gateway->keyring);
    free(gateway);
}

const char *gateway_last_error(const struct gateway *gateway) {
    const char *last_error = docker_last_error(gateway->site->docker);
    return last_error                       ? last_error
           : gateway->local_apps.last_error ? gateway->local_apps.last_error
           : !gateway->local_apps.is_listed ? "the containers have not been listed"
           : gateway->audit.failing         ? "the audit log cannot be written"
                                            : NULL;
}

void gateway_update_metrics(const struct gateway *gateway) {
    double linked = 0;
    list_each (struct session, session, &gateway->sessions.all)
        linked += session->is_linked && session->role == ROLE_SANDBOX;
    metric_set(&apps, "linked", linked);
    metric_set(&apps, "unlinked",
               MAX(json_object_object_length(gateway->local_apps.entries) - linked, 0));
    metric_set(&open_calls, NULL, (double)gateway->calls.count);
}
