// The two daemons, and what they share: signals, the metrics listener, and giving up on the Engine.
#include <ev.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/timer.h"
#include "base/version.h"
#include "base/watchdog.h"
#include "cli/host/engine.h"
#include "cli/run.h"
#include "docker/host.h"
#include "gateway/gateway.h"
#include "net/health.h"
#include "net/server.h"

struct daemon {
    // The command's to set, before daemon_open. `service` is what the four are given.
    void *service;
    const char *(*last_error)(void *service);
    void (*update_metrics)(void *service);
    void (*stop)(void *service);   // optional: on TERM or INT. It leads to daemon_end
    void (*reopen)(void *service); // optional: on HUP

    struct site site;
    struct http_server *metrics;
    ev_signal signals[3];
    struct op *trim;
    struct error failure;
};

#define auto_daemon __attribute__((cleanup(daemon_close))) struct daemon

op_done daemon_end; // its owner is the daemon

enum { TRIM_EVERY = 10 };

void daemon_end(void *owner, const struct error *err) {
    if (err)
        ((struct daemon *)owner)->failure = *err;
    ev_break(EV_DEFAULT, EVBREAK_ALL);
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events) {
    struct daemon *daemon = watcher->data;
    void (*react)(void *) = watcher->signum == SIGHUP ? daemon->reopen : daemon->stop;
    if (react)
        react(daemon->service);
    else if (watcher->signum != SIGHUP)
        daemon_end(daemon, NULL);
}

static void serve_metrics(void *owner, struct http_request *request) {
    struct daemon *daemon = owner;
    if (health_respond(request, daemon->last_error(daemon->service)))
        return;
    if (!text_is(http_path(request), "/metrics")) {
        http_respond(request, 404, "text/plain", "this port has /healthz, /readyz and /metrics\n");
        return;
    }
    daemon->update_metrics(daemon->service);
    health_respond_with_metrics(request);
}

// glibc keeps what a burst of work has freed.
static void trim(void *owner) {
    struct daemon *daemon = owner;
    malloc_trim(0);
    timer_start(&daemon->trim, TRIM_EVERY, trim, daemon);
}

// The usual soft limit, 1024, is below the gateway's own limit on connections.
static void allow_many_files(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

#define NARROWING "DEBUGGER", "ALLOWED_HOSTS", "TLS_CERT", "TLS_KEY", "AUDIT_LOG"

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && *value;
}

// Only near misses, since other variables begin like ours: a link to a container named sidebox
// makes some.
static int check_variables(struct error *err) {
    auto_strings known = { 0 };
    for (const struct setting *setting = config_table; setting->flag; setting++) {
        auto_free char *name = settings_variable(setting);
        strings_add(&known, name + strlen("SIDEBOX_"));
    }
    strings_split(&known, "KEY KEY_FILE READ_KEY READ_KEY_FILE WRITE_KEY WRITE_KEY_FILE "
                          "OPERATE_KEY OPERATE_KEY_FILE DEPLOY_KEY DEPLOY_KEY_FILE");
    for (char **variable = environ; *variable; variable++) {
        auto_free char *name = xstrndup(*variable, strcspn(*variable, "="));
        const char *typed = text_starts(name, "SIDEBOX_") ? name + strlen("SIDEBOX_") : NULL;
        const char *near = typed && !strings_have(&known, typed)
                               ? text_nearest(typed, (const char *const *)known.items)
                               : NULL;
        auto_free char *advice = near ? xformat("did you mean SIDEBOX_%s?", near) : NULL;
        auto_free char *meant = near ? xformat("SIDEBOX_%s", near) : NULL;
        if (text_is_one_of(near, WORDS(NARROWING)) && !is_set(meant) && is_set(name))
            return error_set(err, ERR_INVALID,
                             "the variable %.80s is not known, and may be meant to protect this "
                             "host; %s Correct or remove it",
                             name, advice);
        if (advice)
            log_warn("variable not understood", "variable", name, "error", advice);
    }
    return 0;
}

// Close it either way, and after the service.
static int daemon_open(struct daemon *daemon, const struct config *config, struct error *err) {
    static const int signals[] = { SIGTERM, SIGINT, SIGHUP };
    for (size_t i = 0; i < COUNT(signals); i++) {
        ev_signal_init(&daemon->signals[i], on_signal, signals[i]);
        daemon->signals[i].data = daemon;
        ev_signal_start(EV_DEFAULT, &daemon->signals[i]);
    }
    allow_many_files();
    // Not in compose.yaml, since Docker from the snap cannot start a container with that option.
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    srand48(time(NULL) + getpid());
    timer_start(&daemon->trim, TRIM_EVERY, trim, daemon);
    if (check_variables(err) < 0 || engine_open(&daemon->site, config, err) < 0)
        return -1;
    docker_set_timeout(daemon->site.docker, config->engine_timeout, daemon_end, daemon);
    // --once may run beside a controller, whose variables it inherits.
    if (!config->metrics_listen || config->controller.once)
        return 0;
    daemon->metrics = http_server_start(&(struct http_options){ .listen = config->metrics_listen,
                                                                .handle = serve_metrics,
                                                                .owner = daemon },
                                        err);
    if (!daemon->metrics)
        return error_wrap(err, "--metrics-listen");
    log_info("serving metrics", "url", http_server_url(daemon->metrics));
    return 0;
}

// Runs the loop until daemon_end, and returns the exit code.
static int daemon_run(struct daemon *daemon, struct error *err) {
    watchdog_start();
    ev_run(EV_DEFAULT, 0);
    http_server_stop(TAKE(daemon->metrics)); // while the service can still answer
    *err = daemon->failure;
    return err->kind ? EXIT_FAILURE : 0;
}

static void daemon_close(struct daemon *daemon) {
    http_server_stop(daemon->metrics);
    op_cancel(&daemon->trim);
    engine_close(&daemon->site);
}

// `sidebox controller`.

static const char *controller_error(void *controller) {
    return controller_last_error(controller);
}

static void update_controller_metrics(void *controller) {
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
    auto_daemon daemon = { .last_error = controller_error,
                           .update_metrics = update_controller_metrics,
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

// `sidebox gateway`.

static const char *gateway_error(void *gateway) {
    return gateway ? gateway_last_error(gateway) : "the gateway has not started";
}

static void update_gateway_metrics(void *gateway) {
    if (gateway)
        gateway_update_metrics(gateway);
}

static void reopen(void *gateway) {
    gateway_reopen_audit_log(gateway);
}

int run_gateway(const struct config *config, char *const *words, struct error *err) {
    auto_daemon daemon = { .last_error = gateway_error,
                           .update_metrics = update_gateway_metrics,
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
