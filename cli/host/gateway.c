// `sidebox gateway`.
#include "gateway/gateway.h"
#include "base/log.h"
#include "base/version.h"
#include "cli/host/daemon.h"
#include "cli/run.h"
#include "docker/host.h"

static const char *last_error(void *gateway) {
    return gateway ? gateway_last_error(gateway) : "the gateway has not started";
}

static void update_metrics(void *gateway) {
    if (gateway)
        gateway_update_metrics(gateway);
}

static void reopen(void *gateway) {
    gateway_reopen_audit_log(gateway);
}

int run_gateway(const struct config *config, char *const *words, struct error *err) {
    auto_daemon daemon = { .last_error = last_error,
                           .update_metrics = update_metrics,
                           .reopen = reopen };
    if (!config->gateway.listen) {
        error_format(err, ERR_INVALID, "--listen is empty; write it like 127.0.0.1:7420");
        return EXIT_USAGE;
    }
    if (daemon_open(&daemon, config, err) < 0)
        return EXIT_FAILURE;
    daemon.site.fetches_for_status = true;
    struct gateway *gateway = daemon.service = gateway_start(&daemon.site, &config->gateway, err);
    if (!gateway)
        return EXIT_FAILURE;
    log_info("gateway started", "version", SIDEBOX_VERSION, "url", gateway_url(gateway), "engine",
             docker_get_host(daemon.site.docker)->name);
    int code = daemon_run(&daemon, err);
    gateway_free(gateway);
    return code;
}
