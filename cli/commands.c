#include "cli/commands.h"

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
    { "exec", "APP -- COMMAND [ARGUMENT...]", "Run a command beside an app", FOR_EXEC, 2, SIZE_MAX,
      run_exec },
    { "shell", "[APP]", "Open a shell beside an app", FOR_SHELL, 0, 1, run_shell },
    { "cp", "SOURCE TARGET", "Copy a file or a folder; one of the two is APP:PATH", FOR_CP, 2, 2,
      run_cp },
    { "mcp", "", "Connect an MCP client's stdio to a gateway", FOR_MCP, 0, 0, run_mcp },
    { "doctor", "", "Check the Engine, the image and the labels", FOR_DOCTOR, 0, 0, run_doctor },
    { "clean", "", "Remove every sandbox", FOR_CLEAN, 0, 0, run_clean },
    { "toolbox", "", "Build the toolbox if it is missing, and print its name", FOR_TOOLBOX, 0, 0,
      run_toolbox },
    { "health", "", "Exit 0 if a daemon is ready", FOR_HEALTH, 0, 0, run_health },
    { "reference", "labels|settings|tools|man|bash",
      "Print a generated page, or the bash completion", FOR_REFERENCE, 1, 1, run_reference },
    { 0 },
};
