// Every setting of every command. One table gives the flags, variables, help and manual.
#pragma once

#include "base/settings.h"
#include "controller/controller.h"
#include "gateway/http/server.h"
#include "reconcile/plan/policy.h"

// The commands, as the bits that say which of them take a setting.
enum {
    FOR_CONTROLLER = 1 << 0,
    FOR_GATEWAY = 1 << 1,
    FOR_KEY_CREATE = 1 << 2,
    FOR_KEY_LIST = 1 << 3,
    FOR_KEY_REVOKE = 1 << 4,
    FOR_STATUS = 1 << 5,
    FOR_EXEC = 1 << 6,
    FOR_SHELL = 1 << 7,
    FOR_CP = 1 << 8,
    FOR_MCP = 1 << 9,
    FOR_DOCTOR = 1 << 10,
    FOR_CLEAN = 1 << 11,
    FOR_TOOLBOX = 1 << 12,
    FOR_HEALTH = 1 << 13,
    FOR_REFERENCE = 1 << 14,
    FOR_DIAGNOSE = 1 << 15,
    FOR_START = 1 << 16, // and restart and signal
    FOR_STOP = 1 << 17,
    FOR_CHANGES = 1 << 18,
    FOR_DIFF = 1 << 19,
    FOR_UNDO = 1 << 20,
    FOR_APPROVALS = 1 << 21,
    FOR_APPROVE = 1 << 22,
    FOR_DENY = 1 << 23,
    FOR_FORWARD = 1 << 24,
    FOR_KEYS = FOR_KEY_CREATE | FOR_KEY_LIST | FOR_KEY_REVOKE,
    // Those that talk to a gateway with a key.
    FOR_CLIENTS = FOR_STATUS | FOR_DIAGNOSE | FOR_CHANGES | FOR_DIFF | FOR_UNDO | FOR_START |
                  FOR_STOP | FOR_EXEC | FOR_SHELL | FOR_CP | FOR_MCP | FOR_APPROVALS | FOR_APPROVE |
                  FOR_DENY | FOR_FORWARD,
};

struct config {
    struct policy policy;
    struct controller_options controller;
    struct gateway_options gateway;
    int log_level, log_format;
    double engine_timeout;
    char *metrics_listen;

    char *scope;
    struct strings apps;
    double expires;

    char *url, *user, *workdir, *in, *reason, *project, *check, *message;
    double wait, grant;
    struct strings env, undo_on_failure, paths;
    double timeout; // 0 if it was not given, and negative for none
    bool interactive, tty, rescue, json, quiet, rebuild, vm, force, approval, keep_jobs,
        irreversible;
};

extern const struct setting config_table[];

void config_free(struct config *config);
