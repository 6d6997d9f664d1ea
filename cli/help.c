#include "cli/help.h"

#include <string.h>

#include "base/alloc.h"

enum {
    ENGINE_USERS = FOR_CONTROLLER | FOR_GATEWAY | FOR_DOCTOR | FOR_CLEAN | FOR_TOOLBOX,
    INDENT = 30,
    WIDTH = 100,
};

const struct variable help_variables[] = {
    { "SIDEBOX_KEY", "The key to present. SIDEBOX_KEY_FILE names a file that holds it",
      FOR_CLIENTS },
    { "SIDEBOX_READ_KEY", "A read key for every app; or SIDEBOX_READ_KEY_FILE", FOR_GATEWAY },
    { "SIDEBOX_WRITE_KEY", "A write key for every app; or SIDEBOX_WRITE_KEY_FILE", FOR_GATEWAY },
    { "SIDEBOX_ADMIN_KEY", "An admin key for every app; or SIDEBOX_ADMIN_KEY_FILE", FOR_GATEWAY },
    { "SIDEBOX_OPERATE_KEY", "An operate key for every app; or SIDEBOX_OPERATE_KEY_FILE",
      FOR_GATEWAY },
    { "SIDEBOX_DEPLOY_KEY", "A deploy key for every app; or SIDEBOX_DEPLOY_KEY_FILE", FOR_GATEWAY },
    { "DOCKER_HOST",
      "The Engine, as unix://PATH or tcp://HOST:PORT, instead of the Docker context's",
      ENGINE_USERS },
    { "DOCKER_TLS_VERIFY", "If it is set, a tcp:// Engine is reached over TLS", ENGINE_USERS },
    { "DOCKER_CERT_PATH", "The folder of ca.pem, cert.pem and key.pem", ENGINE_USERS },
    { "DOCKER_CONTEXT", "The Docker context to use, instead of the current one", ENGINE_USERS },
    { "DOCKER_CONFIG", "The folder of Docker's contexts and registry logins, instead of ~/.docker",
      ENGINE_USERS },
    { 0 },
};

char *help_spell_flag(const struct setting *setting) {
    char letter[] = { '-', setting->letter, ',', ' ', '\0' };
    return xformat("%s--%s%s%s", setting->letter ? letter : "", setting->flag,
                   setting->value ? " " : "", setting->value ? setting->value : "");
}

void help_print_overview(FILE *out) {
    fputs("sidebox keeps a disposable toolbox beside each container that has the label\n"
          "sandbox.enabled=true, and lets agents and people work in it.\n\n"
          "Usage: sidebox COMMAND [FLAGS]\n\n",
          out);
    for (const struct command *command = commands_table; command->name; command++)
        fprintf(out, "  %-18s%s\n", command->name, command->summary);
    fputs("\n`sidebox COMMAND --help` lists a command's flags; `sidebox --version` prints the "
          "version.\n",
          out);
}

static void print_row(const char *name, const char *text) {
    int column = printf("  %-*s", INDENT - 3, name);
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column + 1 + length > WIDTH)
            column = printf("\n%*s", INDENT - 1, "") - 1;
        column += printf(" %.*s", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

void help_print_command(const struct command *command) {
    printf("%s.\n\nUsage: sidebox %s [FLAGS]%s%s\n", command->summary, command->name,
           *command->usage ? " " : "", command->usage);
    const char *heading = "\nFlags (--some-name is also the variable SIDEBOX_SOME_NAME):\n";
    for (const struct setting *setting = config_table; setting->flag; setting++) {
        if (!(setting->commands & command->bit))
            continue;
        auto_free char *flag = help_spell_flag(setting);
        auto_free char *text =
            setting->fallback
                ? xformat("%s (default: %s)", setting->help, setting->fallback)
                : xformat("%s%s", setting->help, setting->is_flag_only ? " (no variable)" : "");
        fputs(heading, stdout);
        heading = "";
        print_row(flag, text);
    }
    heading = "\nVariables:\n";
    for (const struct variable *variable = help_variables; variable->name; variable++) {
        if (!(variable->commands & command->bit))
            continue;
        fputs(heading, stdout);
        heading = "";
        print_row(variable->name, variable->help);
    }
}
