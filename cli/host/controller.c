// `sidebox controller`.
#include "base/log.h"
#include "base/version.h"
#include "cli/host/daemon.h"
#include "cli/run.h"
#include "docker/host.h"

static const char *last_error(void *controller) {
    return controller_last_error(controller);
}

static void update_metrics(void *controller) {
    controller_update_metrics(controller);
}

static void stop(void *controller) {
    controller_drain(controller);
}

static void on_finished(void *daemon, bool well) {
    daemon_end(daemon,
               well ? NULL
                    : &(struct error){ ERR_UNAVAILABLE,
                                       "not every app has its sandbox; the lines above say why" });
}

int run_controller(const struct config *config, char *const *words, struct error *err) {
    auto_daemon daemon = { .last_error = last_error,
                           .update_metrics = update_metrics,
                           .stop = stop };
    if (daemon_open(&daemon, config, err) < 0)
        return EXIT_FAILURE;
    if (!config->controller.once)
        log_info("controller started", "version", SIDEBOX_VERSION, "engine",
                 docker_get_host(daemon.site.docker)->name);
    daemon.service = controller_start(&daemon.site, &config->controller, on_finished, &daemon);
    int code = daemon_run(&daemon, err);
    controller_free(daemon.service);
    return code;
}
