#include "gateway/gateway.h"

#include <string.h>

#include "gateway/dispatch/approved.h"
#include "gateway/filter/mask.h"
#include "gateway/http/routes.h"
#include "gateway/http/stream_socket.h"
#include "gateway/http/tickets.h"
#include "gateway/ledger/collect.h"
#include "gateway/ledger/wind_up.h"
#include "gateway/procedures/procedures.h"
#include "gateway/sandbox/swaps.h"
#include "gateway/sandbox/watch.h"
#include "gateway/tools/table.h"
#include "gateway/trouble/sentry.h"

enum { MOST_ACTIVITY = 256 << 20 };

struct gateway {
    struct keyring keyring;
    struct audit audit;
    struct audit_file audit_file;
    struct local_apps local_apps;
    struct sessions sessions;
    struct store *store;
    struct history history;
    struct ledger ledger;
    struct activity activity;
    struct outbox outbox;
    struct sentry sentry;
    struct approvals approvals;
    struct roster roster;
    struct jobs jobs;
    struct chores chores;
    struct copies copies;
    struct procedures procedures;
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
    struct gateway *gateway = CONTAINER_OF(local_apps, struct gateway, local_apps);
    ledger_forget_volume(&gateway->ledger, name, time);
    copies_note_volume_gone(&gateway->copies, name);
}

static void on_created(struct local_apps *local_apps) {
    sessions_note_creation(&CONTAINER_OF(local_apps, struct gateway, local_apps)->sessions);
}

static void on_failed(struct history *history, const char *lineage, const char *name,
                      const struct failure *failure) {
    sentry_note_failure(&CONTAINER_OF(history, struct gateway, history)->sentry, lineage, name,
                        failure);
}

static void on_linked(struct sessions *sessions, struct session *session) {
    collect_note_link(&CONTAINER_OF(sessions, struct gateway, sessions)->ledger, session);
}

static void on_revoked(struct keyring *keyring, const struct key *key) {
    http_server_drop_key(CONTAINER_OF(keyring, struct gateway, keyring)->server.http,
                         key->digest.hex);
}

static void on_approved(struct approvals *approvals, const struct approval *approval) {
    approved_start(&CONTAINER_OF(approvals, struct gateway, approvals)->dispatcher,
                   tool_find_any(approval->tool), approval);
}

static bool is_copy_in_use(struct copies *copies, const char *id) {
    return procedures_want(&CONTAINER_OF(copies, struct gateway, copies)->procedures, id);
}

// These are read before the store's thread has any work.
static int load_state(struct gateway *gateway, const struct site *site,
                      const struct gateway_options *options, struct error *err) {
    gateway->history = (struct history){ gateway->store, site->docker, options->keep, on_failed };
    gateway->sentry = (struct sentry){ gateway->store, &gateway->outbox };
    gateway->copies = (struct copies){ gateway->store, site, options->keep, options->snapshot_size,
                                       is_copy_in_use };
    gateway->jobs = (struct jobs){ gateway->store, &gateway->sessions, &gateway->audit,
                                   &gateway->activity, options->keep };
    return copies_open(&gateway->copies, err) < 0 || jobs_load(&gateway->jobs, err) < 0 ||
                   outbox_open(&gateway->outbox, gateway->store, &options->notify, err) < 0 ||
                   sentry_load(&gateway->sentry, err) < 0
               ? -1
               : history_open(&gateway->history, err);
}

static void open_records(struct gateway *gateway, const struct site *site,
                         const struct gateway_options *options) {
    mask_set_key(store_secret(gateway->store));
    gateway->ledger = (struct ledger){ gateway->store, site->docker, &gateway->history,
                                       options->keep, options->keep_size };
    gateway->activity =
        (struct activity){ gateway->store, options->keep, MIN(options->keep_size, MOST_ACTIVITY) };
    gateway->roster = (struct roster){ gateway->store, &gateway->sessions, &gateway->keyring };
    gateway->chores = (struct chores){ site, store_id(gateway->store) };
    gateway->procedures =
        (struct procedures){ gateway->store, gateway->dispatcher.services, tool_find_any };
    gateway->approvals =
        (struct approvals){ gateway->store,       &gateway->keyring, &gateway->audit,
                            &gateway->local_apps, &gateway->outbox,  options->approval_expiry,
                            on_approved };
    ledger_open(&gateway->ledger);
    activity_open(&gateway->activity, &gateway->audit);
    approvals_open(&gateway->approvals);
    roster_open(&gateway->roster);
    jobs_open(&gateway->jobs);
    procedures_open(&gateway->procedures);
    sentry_open(&gateway->sentry, &gateway->dispatcher.services);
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
        .audit = { &gateway->keyring.secrets, options->audit_share },
        .local_apps = { site, &gateway->history, options->node, on_app_changed, on_paused,
                        on_signalled, on_volume_gone, on_created },
        .sessions = { site, on_linked, .host_binds.site = site, .check_binds = swaps_check_session,
                      .wind_up = wind_up_start },
        .dispatcher = { { site, &gateway->sessions, &gateway->local_apps, &gateway->peers,
                          .ledger = &gateway->ledger, .activity = &gateway->activity,
                          .approvals = &gateway->approvals, .procedures = &gateway->procedures,
                          .roster = &gateway->roster, .jobs = &gateway->jobs,
                          .history = &gateway->history, .chores = &gateway->chores,
                          .copies = &gateway->copies, .audit = &gateway->audit },
                        &gateway->keyring },
        .server = { options, NULL, &gateway->dispatcher, &gateway->audit_file },
    };
    struct http_options http = { options->listen, options->tls_cert, options->tls_key,
                                 routes_handle, &gateway->server };
    if (check_origins(&options->allowed_origins, err) < 0 ||
        keyring_open(&gateway->keyring, options->keys_file, err) < 0 ||
        !(gateway->store = store_open(options->state_dir, err)) ||
        load_state(gateway, site, options, err) < 0 ||
        audit_file_open(&gateway->audit_file, &gateway->audit, options->audit_log,
                        options->audit_keep, err) < 0 ||

        peers_open(&gateway->peers, &options->peers, options->tls_cert, options->tls_ca, err) < 0 ||
        !(gateway->server.http = http_server_start(&http, err))) {
        gateway_free(gateway);
        return NULL;
    }
    gateway->dispatcher.services.url = gateway_url(gateway);
    gateway->keyring.revoked = on_revoked;
    open_records(gateway, site, options);
    local_apps_open(&gateway->local_apps);
    return gateway;
}

void gateway_free(struct gateway *gateway) {
    if (!gateway)
        return;
    dispatcher_close(&gateway->dispatcher);
    stream_sockets_close(&gateway->server);
    http_server_stop(gateway->server.http);
    tickets_close(&gateway->server);
    sentry_close(&gateway->sentry);
    procedures_close(&gateway->procedures);
    copies_close(&gateway->copies);
    chores_close(&gateway->chores);
    roster_close(&gateway->roster);
    jobs_close(&gateway->jobs);
    sessions_close(&gateway->sessions);
    local_apps_close(&gateway->local_apps);
    history_close(&gateway->history);
    peers_close(&gateway->peers);
    ledger_close(&gateway->ledger);
    approvals_close(&gateway->approvals);
    outbox_close(&gateway->outbox);
    activity_close(&gateway->activity);
    store_close(gateway->store);
    audit_file_close(&gateway->audit_file);
    audit_close(&gateway->audit);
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
