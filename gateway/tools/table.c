#include "gateway/tools/table.h"

extern const struct tool tool_status, tool_inspect_app, tool_list_processes, tool_exec_command,
    tool_job, tool_write_file, tool_edit_file, tool_reset, tool_changes, tool_control_app,
    tool_configure_app, tool_snapshot, tool_clone, tool_approval;

const struct tool *const tools[] = {
    &tool_diagnose,
    &tool_history,
    &tool_status,
    &tool_inspect_app,
    &tool_read_logs,
    &tool_read_file,
    &tool_list_processes,
    &tool_check_connectivity,
    &tool_changes,
    &tool_exec_command,
    &tool_job,
    &tool_write_file,
    &tool_edit_file,
    &tool_undo,
    &tool_reset,
    &tool_control_app,
    &tool_configure_app,
    &tool_snapshot,
    &tool_clone,
    &tool_approval,
    NULL,
};

const struct tool *tool_find(const char *name, const struct key *key, struct error *err) {
    for (const struct tool *const *tool = tools; *tool; tool++)
        if (text_is(name, (*tool)->name))
            return *tool;
    auto_buf known = { 0 };
    for (const struct tool *const *tool = tools; *tool; tool++)
        if (tool_is_shown(*tool, key))
            buf_join(&known, ", ", (*tool)->name);
    error_format(err, ERR_NOT_FOUND, "there is no tool '%.80s'; this key has %s", name,
                 buf_text(&known));
    return NULL;
}

const struct tool *tool_find_any(const char *name) {
    static const struct tool *const streams[] = { &tool_stream, &tool_copy_in, &tool_copy_out,
                                                  &tool_forward };
    for (size_t i = 0; i < COUNT(streams); i++)
        if (text_is(name, streams[i]->name))
            return streams[i];
    return tool_find(name, &(struct key){ 0 }, &(struct error){ 0 });
}
