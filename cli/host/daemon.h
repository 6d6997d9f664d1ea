// What the two daemons share: signals, the metrics listener, and giving up on the Engine.
#pragma once

#include <ev.h>

#include "cli/host/engine.h"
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

// Close it either way, and after the service.
int daemon_open(struct daemon *daemon, const struct config *config, struct error *err);
void daemon_close(struct daemon *daemon);
#define auto_daemon __attribute__((cleanup(daemon_close))) struct daemon

// Runs the loop until daemon_end, and returns the exit code.
int daemon_run(struct daemon *daemon, struct error *err);
op_done daemon_end; // its owner is the daemon
