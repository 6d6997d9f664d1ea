// Every setting of every command. One table gives the flags, variables, help and manual.
#pragma once

#include "base/settings.h"
#include "controller/controller.h"
#include "gateway/http/server.h"
#include "reconcile/plan/policy.h"

// The commands, as the bits that say which of them take a setting.
enum {
    FOR_CONTROLLER = UINT64_C(1) << 0,
    FOR_GATEWAY = UINT64_C(1) << 1,
    FOR_KEY_CREATE = UINT64_C(1) << 2,
    FOR_KEY_LIST = UINT64_C(1) << 3,
    FOR_KEY_REVOKE = UINT64_C(1) << 4,
    FOR_STATUS = UINT64_C(1) << 5,
    FOR_EXEC = UINT64_C(1) << 6,
    FOR_SHELL = UINT64_C(1) << 7,
    FOR_CP = UINT64_C(1) << 8,
    FOR_MCP = UINT64_C(1) << 9,
    FOR_DOCTOR = UINT64_C(1) << 10,
    FOR_CLEAN = UINT64_C(1) << 11,
    FOR_TOOLBOX = UINT64_C(1) << 12,
    FOR_HEALTH = UINT64_C(1) << 13,
    FOR_REFERENCE = UINT64_C(1) << 14,
    FOR_DIAGNOSE = UINT64_C(1) << 15,
    FOR_START = UINT64_C(1) << 16, // and restart and signal
    FOR_STOP = UINT64_C(1) << 17,
    FOR_CHANGES = UINT64_C(1) << 18,
    FOR_DIFF = UINT64_C(1) << 19,
    FOR_UNDO = UINT64_C(1) << 20,
    FOR_APPROVALS = UINT64_C(1) << 21,
    FOR_APPROVE = UINT64_C(1) << 22,
    FOR_DENY = UINT64_C(1) << 23,
    FOR_FORWARD = UINT64_C(1) << 24,
    FOR_HISTORY = UINT64_C(1) << 25,
    FOR_LOGS = UINT64_C(1) << 26,
    FOR_INSPECT = UINT64_C(1) << 27,
    FOR_TOP = UINT64_C(1) << 28,
    FOR_PROBE = UINT64_C(1) << 29,
    FOR_LS = UINT64_C(1) << 30,
    FOR_CAT = UINT64_C(1) << 31,
    FOR_KEYS = FOR_KEY_CREATE | FOR_KEY_LIST | FOR_KEY_REVOKE,
    // Those that talk to a gateway with a key.
    FOR_CLIENTS = FOR_STATUS | FOR_DIAGNOSE | FOR_CHANGES | FOR_DIFF | FOR_UNDO | FOR_START |
                  FOR_STOP | FOR_EXEC | FOR_SHELL | FOR_CP | FOR_MCP | FOR_APPROVALS | FOR_APPROVE |
                  FOR_DENY | FOR_FORWARD | FOR_HISTORY | FOR_LOGS | FOR_INSPECT | FOR_TOP |
                  FOR_PROBE | FOR_LS | FOR_CAT,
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

    char *url, *user, *workdir, *in, *reason, *project, *check, *message, *since, *contains,
        *ca_file;
    int64_t tail, limit;
    double wait, grant;
    struct strings env, undo_on_failure, paths;
    double timeout; // 0 if it was not given, and negative for none
    bool interactive, tty, rescue, json, quiet, rebuild, vm, force, approval, keep_jobs,
        irreversible, passive, previous, timestamps;
};

extern const struct setting config_table[];

void config_free(struct config *config);
