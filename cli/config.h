// Every setting of every command. One table gives the flags, variables, help and manual.
#pragma once

#include "base/settings.h"
#include "controller/controller.h"
#include "gateway/http/server.h"
#include "reconcile/plan/policy.h"

// The commands, as the bits that say which of them take a setting.
#define FOR_CONTROLLER (UINT64_C(1) << 0)
#define FOR_GATEWAY (UINT64_C(1) << 1)
#define FOR_KEY_CREATE (UINT64_C(1) << 2)
#define FOR_KEY_LIST (UINT64_C(1) << 3)
#define FOR_KEY_REVOKE (UINT64_C(1) << 4)
#define FOR_STATUS (UINT64_C(1) << 5)
#define FOR_EXEC (UINT64_C(1) << 6)
#define FOR_SHELL (UINT64_C(1) << 7)
#define FOR_CP (UINT64_C(1) << 8)
#define FOR_MCP (UINT64_C(1) << 9)
#define FOR_DOCTOR (UINT64_C(1) << 10)
#define FOR_CLEAN (UINT64_C(1) << 11)
#define FOR_TOOLBOX (UINT64_C(1) << 12)
#define FOR_HEALTH (UINT64_C(1) << 13)
#define FOR_REFERENCE (UINT64_C(1) << 14)
#define FOR_DIAGNOSE (UINT64_C(1) << 15)
#define FOR_START (UINT64_C(1) << 16) // and restart and signal
#define FOR_STOP (UINT64_C(1) << 17)
#define FOR_CHANGES (UINT64_C(1) << 18)
#define FOR_DIFF (UINT64_C(1) << 19)
#define FOR_UNDO (UINT64_C(1) << 20)
#define FOR_APPROVALS (UINT64_C(1) << 21)
#define FOR_APPROVE (UINT64_C(1) << 22)
#define FOR_DENY (UINT64_C(1) << 23)
#define FOR_FORWARD (UINT64_C(1) << 24)
#define FOR_HISTORY (UINT64_C(1) << 25)
#define FOR_LOGS (UINT64_C(1) << 26)
#define FOR_INSPECT (UINT64_C(1) << 27)
#define FOR_TOP (UINT64_C(1) << 28)
#define FOR_PROBE (UINT64_C(1) << 29)
#define FOR_LS (UINT64_C(1) << 30)
#define FOR_CAT (UINT64_C(1) << 31)
#define FOR_CONFIGURE (UINT64_C(1) << 32)
#define FOR_ROLLBACK (UINT64_C(1) << 33)
#define FOR_SNAPSHOT (UINT64_C(1) << 34) // its create
#define FOR_RESTORE (UINT64_C(1) << 35)
#define FOR_CLONE (UINT64_C(1) << 36) // its create
#define FOR_LIST_COPIES (UINT64_C(1) << 37)
#define FOR_REMOVE_COPY (UINT64_C(1) << 38)
#define FOR_JOBS (UINT64_C(1) << 39)
#define FOR_ATTACH (UINT64_C(1) << 40)
#define FOR_KILL (UINT64_C(1) << 41)
#define FOR_RESET (UINT64_C(1) << 42)
#define FOR_ACTIVITY (UINT64_C(1) << 43)
#define FOR_BACKUP (UINT64_C(1) << 44)
#define FOR_KEYS (FOR_KEY_CREATE | FOR_KEY_LIST | FOR_KEY_REVOKE)
// Those that talk to a gateway with a key.
#define FOR_CLIENTS                                                                     \
    (~(FOR_CONTROLLER | FOR_GATEWAY | FOR_KEYS | FOR_DOCTOR | FOR_CLEAN | FOR_TOOLBOX | \
       FOR_HEALTH | FOR_REFERENCE | FOR_BACKUP))

// The fields of `sidebox configure`, as they were typed.
struct setup_options {
    char *image, *memory, *cpus, *pids, *shm_size, *open_files, *command, *revision, *snapshot;
    char *health_cmd, *health_interval, *health_timeout, *health_retries, *health_start_period;
    struct strings unset_env, volumes, networks;
    bool no_healthcheck, no_save, rehearse;
};

struct config {
    struct policy policy;
    struct controller_options controller;
    struct gateway_options gateway;
    struct setup_options setup;
    int log_level, log_format;
    double engine_timeout;
    char *metrics_listen;

    char *scope;
    struct strings apps;
    double expires;

    char *url, *user, *workdir, *in, *reason, *project, *check, *message, *since, *contains,
        *ca_file, *until, *grep, *key, *app, *outcome;
    int64_t tail, limit, context;
    double wait, grant, max_pause, lifetime;
    struct strings env, undo_on_failure, paths, skip, except;
    double timeout; // 0 if it was not given, and negative for none
    bool interactive, tty, rescue, json, quiet, rebuild, vm, force, approval, keep_jobs,
        irreversible, passive, previous, timestamps, snapshots, detach, follow, exit_code, yes,
        no_trunc;
    bool has_url_flag; // as against the variable
};

extern const struct setting config_table[];

void config_free(struct config *config);
