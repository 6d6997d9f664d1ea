// What each subcommand's file defines. commands.c has the table of them.
#pragma once

#include "cli/config.h"

// Like `docker exec`, exec and shell keep 1 and 2 for the command, and fail with EXIT_OURS.
enum {
    EXIT_USAGE = 2,
    EXIT_UNKNOWN = 3,
    EXIT_TIMED_OUT = 124,
    EXIT_OURS = 125,
    EXIT_BY_SIGNAL = 128
};

// `words` are the arguments that are not flags, and end with NULL. Returns the exit code; if it
// also sets `err`, main prints that.
typedef int command_run(const struct config *config, char *const *words, struct error *err);

command_run run_controller, run_gateway, run_key_create, run_key_list, run_key_revoke, run_status,
    run_diagnose, run_history, run_logs, run_inspect, run_top, run_probe, run_ls, run_cat,
    run_start, run_stop, run_restart, run_signal, run_configure, run_rollback, run_snapshot_create,
    run_snapshot_list, run_snapshot_restore, run_snapshot_remove, run_clone_create, run_clone_list,
    run_clone_remove, run_unpause, run_exec, run_shell, run_jobs, run_attach, run_kill, run_reset,
    run_activity, run_backup, run_cp, run_forward, run_changes, run_diff, run_undo, run_approvals,
    run_approve, run_deny, run_mcp, run_doctor, run_clean, run_toolbox, run_health, run_reference;
