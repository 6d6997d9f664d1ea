#include "gateway/gateway.h"

#include <string.h>

#include "gateway/changes/collect.h"
#include "gateway/sandbox/watch.h"
#include "gateway/server/routes.h"
#include "gateway/server/stream_socket.h"

enum { KEPT_IN_MEMORY = 32 << 20 };

struct gateway {
    struct keyring keyring;
    struct audit audit;
    struct audit_file audit_file;
    struct local_apps local_apps;
    struct sessions sessions;
    struct ledger ledger;
    struct peers peers;
    struct dispatcher dispatcher;
    struct server server;
};

static void on_app_changed(struct local_apps *local_apps, const char *app_id, bool is_gone) {
    sessions_note_change(&CONTAINER_OF(local_apps, struct gateway, local_apps)->sessions, app_id,
                         is_gone);
}

static void on_paused(struct local_apps *local_apps, const char *app_id, enum role role) {
    sessions_tidy(&CONTAINER_OF(local_apps, struct gateway, local_apps)->sessions, app_id, role);
}

static void on_signalled(struct local_apps *local_apps, const char *app_id, int signal,
                         int64_t time) {
    watch_note_signal(&CONTAINER_OF(local_apps, struct gateway, local_apps)->sessions, app_id,
                      signal, time);
}

static void on_volume_gone(struct local_apps *local_apps, const char *name, int64_t time) {
    ledger_forget_volume(&CONTAINER_OF(local_apps, struct gateway, local_apps)->ledger, name, time);
}

static void on_linked(struct sessions *sessions, struct session *session) {
    collect_note_link(&CONTAINER_OF(sessions, struct gateway, sessions)->ledger, session);
}

static void on_revoked(struct keyring *keyring, const struct key *key) {
    http_server_drop_key(CONTAINER_OF(keyring, struct gateway, keyring)->server.http,
                         key->digest.hex);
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
        .audit.secrets = &gateway->keyring.secrets,
        .local_apps = { site, options->node, on_app_changed, on_paused, on_signalled,
                        on_volume_gone },
        .sessions = { site, on_linked },
        .ledger = { .docker = site->docker,
                    .keep = options->keep,
                    .keep_size = options->state_dir ? options->keep_size
                                                    : MIN(options->keep_size, KEPT_IN_MEMORY) },
        .dispatcher = { { site, &gateway->sessions, &gateway->local_apps, &gateway->peers },
                        &gateway->keyring,
                        &gateway->audit },
        .server = { options, NULL, &gateway->dispatcher, &gateway->audit_file },
    };
    struct http_options http = { options->listen, options->tls_cert, options->tls_key,
                                 routes_handle, &gateway->server };
    if (check_origins(&options->allowed_origins, err) < 0 ||
        keyring_open(&gateway->keyring, options->keys_file, err) < 0 ||
        audit_file_open(&gateway->audit_file, &gateway->audit, options->audit_log, err) < 0 ||
        !(gateway->ledger.store = store_open(options->state_dir, err)) ||
        peers_open(&gateway->peers, &options->peers, options->tls_cert, options->tls_ca, err) < 0 ||
        !(gateway->server.http = http_server_start(&http, err))) {
        gateway_free(gateway);
        return NULL;
    }
    gateway->dispatcher.services.url = gateway_url(gateway);
    gateway->keyring.revoked = on_revoked;
    gateway->dispatcher.services.ledger = &gateway->ledger;
    ledger_open(&gateway->ledger);
    local_apps_open(&gateway->local_apps);
    return gateway;
}

void gateway_free(struct gateway *gateway) {
    if (!gateway)
        return;
    dispatcher_close(&gateway->dispatcher);
    stream_sockets_close(&gateway->server);
    http_server_stop(gateway->server.http);
    sessions_close(&gateway->sessions);
    local_apps_close(&gateway->local_apps);
    peers_close(&gateway->peers);
    ledger_close(&gateway->ledger);
    store_close(gateway->ledger.store);
    audit_file_close(&gateway->audit_file);
    keyring_close(&gateway->keyring);
    free(gateway);
}

const char *gateway_url(const struct gateway *gateway) {
    return http_server_url(gateway->server.http);
}

const char *gateway_last_error(const struct gateway *gateway) {
    return server_last_error(&gateway->server);
}

void gateway_update_metrics(const struct gateway *gateway) {
    server_update_metrics(&gateway->server);
}

void gateway_reopen_audit_log(struct gateway *gateway) {
    audit_file_reopen(&gateway->audit_file);
}
