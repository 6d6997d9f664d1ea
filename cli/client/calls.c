#include "cli/client/calls.h"

#include <string.h>

#include "base/text.h"

// Any other tool has the command's name after "sandbox_".
static const char *const commands[][2] = {
    { "stream", "exec" },
    { "exec_command", "exec" },
    { "copy_in", "cp to" },
    { "copy_out", "cp from" },
    { "control_app", "" },
    { "configure_app", "configure" },
    { "inspect_app", "inspect" },
    { "read_logs", "logs" },
    { "read_file", "read" },
    { "write_file", "write" },
    { "edit_file", "edit" },
    { "list_processes", "top" },
    { "check_connectivity", "probe" },
    { "create_key", "key create" },
    { "revoke_key", "key revoke" },
};

char *call_as_command(json_object *call) {
    const char *tool = json_get_text_or(call, "tool", "");
    struct buf words = { 0 };
    tool += text_starts(tool, "sandbox_") ? strlen("sandbox_") : 0;
    for (size_t i = 0; i < COUNT(commands); i++)
        tool = text_is(tool, commands[i][0]) ? commands[i][1] : tool;
    const char *action = json_get_text(call, "action");
    if (text_is(tool, "job") && action)
        return xstrdup(text_is(action, "list")     ? "jobs"
                       : text_is(action, "kill")   ? "kill"
                       : text_is(action, "output") ? "attach"
                                                   : "input to");
    buf_add_text(&words, tool);
    if (action)
        buf_join(&words, " ", action);
    if (json_get_bool(call, "dry_run"))
        buf_join(&words, " ", "--dry-run");
    return buf_take(&words);
}

struct units_text call_duration(json_object *call) {
    return json_get(call, "duration_ms")
               ? units_format_duration(json_get_number(call, "duration_ms") / 1000)
               : (struct units_text){ "" };
}
