// `sidebox diagnose`.
#include <stdio.h>

#include "cli/client/client.h"
#include "cli/run.h"

static void add_fix_flags(struct buf *command, json_object *arguments) {
    static const char *const flags[][2] = {
        { "networks", "network" }, { "network", "network" },   { "memory", "memory" },
        { "pids", "pids" },        { "shm_size", "shm-size" }, { "open_files", "open-files" },
        { "revision", "revision" }
    };
    for (size_t i = 0; i < COUNT(flags); i++) {
        json_object *value = json_get(arguments, flags[i][0]);
        const char *text = json_as_text(json_is_array(value) ? json_at(value, 0) : value);
        if (text) {
            buf_format(command, " --%s ", flags[i][1]);
            text_add_shell_word(command, text);
        }
    }
}

// Only a configure connects an app from here.
static void print_fix(json_object *fix) {
    json_object *arguments = json_get(fix, "arguments");
    const char *change = json_get_text(arguments, "change_id"),
               *verb = json_get_text(arguments, "action");
    auto_buf command = { 0 };
    if (!fix)
        return;
    buf_format(&command, "sidebox %s ",
               change                                    ? "undo"
               : verb && !json_get(arguments, "network") ? verb
                                                         : "configure");
    text_add_shell_word(&command, change ? change : field(arguments, "app"));
    add_fix_flags(&command, arguments);
    client_print_lines("  Likely fix: ", command.data);
}

static void print_finding(json_object *finding) {
    json_object *cause = json_get(finding, "caused_by");
    auto_buf title = { 0 };
    buf_format(&title, "%s: %s%s", field(finding, "app"), field(finding, "kind"),
               json_get_bool(finding, "ended") ? " (has ended)" : "");
    if (cause)
        buf_format(&title, ", caused by %s of %s", field(cause, "kind"), field(cause, "app"));
    putchar('\n');
    client_print_lines("", title.data);
    client_print_lines("  ", json_get_text(finding, "evidence"));
    client_print_advice("  Next: ", cause ? NULL : json_get_text(finding, "next"));
    print_fix(json_get(finding, "fix"));
}

static void print_verdicts(json_object *groups) {
    auto_buf line = { 0 };
    json_each (group, groups)
        if (json_get(group, "project"))
            buf_format(&line, "%s%s is %s", line.length ? ", " : "", field(group, "project"),
                       field(group, "verdict"));
    client_print_lines("\nVerdict: ", line.data);
}

static void print_diagnosis(json_object *result) {
    json_each (line, json_get(result, "apps"))
        client_print_lines("", json_as_text(line));
    json_each (node, json_get(result, "unreachable")) {
        auto_free char *line = xformat("node %s: not seen (%s)", json_get_text_or(node, "node", ""),
                                       json_get_text_or(node, "error", ""));
        client_print_lines("", line);
    }
    json_each (finding, json_get(result, "findings"))
        print_finding(finding);
    print_verdicts(json_get(result, "projects"));
    if (!json_length(json_get(result, "findings")))
        puts(json_length(json_get(result, "apps"))
                 ? "\nNo findings."
                 : "No app is seen by this key. `sidebox key list` shows its patterns.");
    else
        client_print_advice("\n", json_get_text(result, "note"));
}

static int exit_code_for(json_object *result) {
    bool is_known = json_length(json_get(result, "apps")) && !json_get(result, "unreachable");
    json_each (group, json_get(result, "projects")) {
        if (text_is(field(group, "verdict"), "broken"))
            return EXIT_FAILURE;
        is_known &= text_is(field(group, "verdict"), "ok");
    }
    return is_known ? 0 : EXIT_UNKNOWN;
}

int run_diagnose(const struct config *config, char *const *words, struct error *err) {
    json_object *arguments = client_name_apps(config, words[0]);
    json_set_text(arguments, "since", config->since);
    json_set_bool(arguments, "passive", config->passive);
    auto_json *result = client_fetch_result(config, "sandbox_diagnose", arguments, err);
    client_print_result(config, result, print_diagnosis);
    return config->exit_code ? exit_code_for(result) : result ? 0 : EXIT_FAILURE;
}
