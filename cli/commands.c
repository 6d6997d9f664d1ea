#include "cli/commands.h"

#include <string.h>

#include "base/text.h"

#include <stdint.h>

const struct command commands_table[] = {
    { "controller", "", "Keep a sandbox beside every labelled container", FOR_CONTROLLER, 0, 0,
      run_controller },
    { "gateway", "", "Serve the sandboxes over MCP and HTTP", FOR_GATEWAY, 0, 0, run_gateway },
    { "key create", "NAME", "Make a key, and print it", FOR_KEY_CREATE, 1, 1, run_key_create },
    { "key list", "", "List the keys", FOR_KEY_LIST, 0, 0, run_key_list },
    { "key revoke", "NAME", "Remove a key, which also ends its open calls", FOR_KEY_REVOKE, 1, 1,
      run_key_revoke },
    { "status", "[APP]", "List the apps and their sandboxes", FOR_STATUS, 0, 1, run_status },
    { "diagnose", "[APP]", "Say what is wrong with an app, a project or all", FOR_DIAGNOSE, 0, 1,
      run_diagnose },
    { "history", "[APP]", "List what has happened to an app, a project or all", FOR_HISTORY, 0, 1,
      run_history },
    { "logs", "[APP]", "Print the logs of an app or a project", FOR_LOGS, 0, 1, run_logs },
    { "inspect", "[APP]", "Print how an app or a project is set up, as JSON", FOR_INSPECT, 0, 1,
      run_inspect },
    { "top", "[APP]", "List an app's processes", FOR_TOP, 0, 1, run_top },
    { "probe", "[APP] TARGET", "Try a URL or host:port from an app's network", FOR_PROBE, 1, 2,
      run_probe },
    { "ls", "APP:PATH", "List a folder as the app sees it", FOR_LS, 1, 2, run_ls },
    { "cat", "APP:PATH", "Print a file as the app sees it, with its secrets masked", FOR_CAT, 1, 2,
      run_cat },
    { "start", "APP", "Start an app, and wait until it is ready", FOR_START, 1, 1, run_start },
    { "stop", "APP", "Stop an app", FOR_STOP, 1, 1, run_stop },
    { "restart", "APP", "Restart an app, and wait until it is ready", FOR_START, 1, 1,
      run_restart },
    { "signal", "APP SIGNAL", "Send an app a signal, such as HUP", FOR_START, 2, 2, run_signal },
    { "configure", "APP...", "Change an app's image, variables, limits or mounts, and save that",
      FOR_CONFIGURE, 1, SIZE_MAX, run_configure },
    { "rollback", "APP [REVISION]", "Set an app up as it was before, and save that", FOR_ROLLBACK,
      1, 2, run_rollback },
    { "snapshot create", "[APP]",
      "Copy the data of an app or a project, and print the snapshot's ID", FOR_SNAPSHOT, 0, 1,
      run_snapshot_create },
    { "snapshot list", "[APP]", "List the snapshots", FOR_LIST_COPIES, 0, 1, run_snapshot_list },
    { "snapshot restore", "ID", "Stop a snapshot's apps, put its data back, and start them",
      FOR_RESTORE, 1, 1, run_snapshot_restore },
    { "snapshot remove", "ID...", "Remove snapshots", FOR_REMOVE_COPY, 1, SIZE_MAX,
      run_snapshot_remove },
    { "clone create", "[APP]", "Start an isolated copy of an app or a project, and print its ID",
      FOR_CLONE, 0, 1, run_clone_create },
    { "clone list", "[APP]", "List the clones", FOR_LIST_COPIES, 0, 1, run_clone_list },
    { "clone remove", "ID...", "Remove clones", FOR_REMOVE_COPY, 1, SIZE_MAX, run_clone_remove },
    { "exec", "APP -- COMMAND [ARGUMENT...]", "Run a command beside an app, or in it", FOR_EXEC, 2,
      SIZE_MAX, run_exec },
    { "shell", "[APP]", "Open a shell beside an app, or in it", FOR_SHELL, 0, 1, run_shell },
    { "cp", "SOURCE TARGET", "Copy a file or a folder; one of the two is APP:PATH", FOR_CP, 2, 2,
      run_cp },
    { "forward", "APP [LOCAL:][HOST:]PORT...", "Reach ports in an app's network from this machine",
      FOR_FORWARD, 2, SIZE_MAX, run_forward },
    { "changes", "[APP]", "List what calls and commands have changed", FOR_CHANGES, 0, 1,
      run_changes },
    { "diff", "ID [APP]", "Show a change", FOR_DIFF, 1, 2, run_diff },
    { "undo", "ID [APP]", "Take a change back", FOR_UNDO, 1, 2, run_undo },
    { "approvals", "[ID]", "List the calls that wait for approval, or show one whole",
      FOR_APPROVALS, 0, 1, run_approvals },
    { "approve", "ID", "Let a call that waits run", FOR_APPROVE, 1, 1, run_approve },
    { "deny", "ID", "Refuse a call that waits", FOR_DENY, 1, 1, run_deny },
    { "mcp", "", "Connect an MCP client's stdio to a gateway", FOR_MCP, 0, 0, run_mcp },
    { "doctor", "", "Check the Engine, the image and the labels, and try a sandbox", FOR_DOCTOR, 0,
      0, run_doctor },
    { "clean", "",
      "Remove every sandbox, rescue container, debugger and clone, and ask about snapshots",
      FOR_CLEAN, 0, 0, run_clean },
    { "toolbox", "", "Build the toolbox if it is missing, and print its name", FOR_TOOLBOX, 0, 0,
      run_toolbox },
    { "health", "", "Exit 0 if a daemon is ready", FOR_HEALTH, 0, 0, run_health },
    { "reference", "labels|settings|tools|openapi|man|bash",
      "Print a generated page, or the bash completion", FOR_REFERENCE, 1, 1, run_reference },
    { 0 },
};

char *commands_list_verbs(const char *noun, const char *separator) {
    auto_free char *start = xformat("%s ", noun ? noun : "");
    struct buf verbs = { 0 };
    for (const struct command *command = commands_table; command->name; command++)
        if (text_starts(command->name, start))
            buf_join(&verbs, separator, command->name + strlen(start));
    return verbs.data;
}
