#include "cli/wording.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

// The first that fits counts, so a phrase comes before any that it begins with.
static const char *const phrases[][2] = {
    { "Use sandbox_job with this job_id to wait for it, read on from these offsets, or kill it",
      "`sidebox attach` follows it, and `sidebox kill` ends it" },
    { "sandbox_job reads their output and kills them",
      "`sidebox attach` shows their output, and `sidebox kill` ends them" },
    { "sandbox_job, with this job_id and wait_seconds", "`sidebox attach`" },
    { "sandbox_job kills", "`sidebox kill` ends" },
    { "sandbox_job", "`sidebox attach`" },
    { "action \"list\" shows the jobs", "`sidebox jobs` lists them" },
    { "call sandbox_reset", "run `sidebox reset`" },
    { "call sandbox_diagnose", "run `sidebox diagnose`" },
    { "in sandbox_exec_command with rescue: true", "with `sidebox exec --rescue`" },
    { "in sandbox_exec_command", "with `sidebox exec`" },
    { "sandbox_exec_command", "`sidebox exec`" },
    { "as sandbox_edit_file does", "as `sidebox cp` does" },
    { "sandbox_edit_file and rescue: true", "`sidebox cp --rescue` or `sidebox shell --rescue`" },
    { "sandbox_edit_file", "`sidebox cp` or `sidebox shell`" },
    { "sandbox_write_file", "`sidebox cp`" },
    { "sandbox_read_file lists", "`sidebox ls` lists" },
    { "sandbox_read_file finds", "`sidebox ls` finds" },
    { "sandbox_read_file", "`sidebox cat`" },
    { "sandbox_control_app restarts", "`sidebox restart` restarts" },
    { "should be running, with sandbox_control_app",
      "should be running, with `sidebox start` or `sidebox restart`" },
    { "sandbox_control_app", "`sidebox restart`" },
    { "sandbox_inspect_app's listeners", "the listeners in `sidebox inspect`" },
    { "sandbox_inspect_app", "`sidebox inspect`" },
    { "sandbox_approval", "`sidebox approvals`" },
    { "sandbox_changes", "`sidebox changes`" },
    { "sandbox_check_connectivity", "`sidebox probe`" },
    { "sandbox_clone", "`sidebox clone list`" },
    { "sandbox_configure_app", "`sidebox configure`" },
    { "sandbox_diagnose", "`sidebox diagnose`" },
    { "sandbox_history", "`sidebox history`" },
    { "sandbox_list_processes", "`sidebox top`" },
    { "sandbox_read_logs", "`sidebox logs`" },
    { "sandbox_reset", "`sidebox reset`" },
    { "sandbox_snapshot", "`sidebox snapshot list`" },
    { "sandbox_status", "`sidebox status`" },
    { "sandbox_undo", "`sidebox undo`" },
    { "Read `logs`, or", "Read its log, or" },
    { "as `first` shows, so the changes in `undone` were", "so the changes were" },
    { "the action \"stop\" or \"restart\"", "`sidebox stop` or `sidebox restart`" },
    { "or a time with its zone such as", "or a time such as 14:30 or" },
    { "Check `app`", "Check the app" },
    { "repeat the call with irreversible: true (--irreversible)", "add --irreversible" },
    { "irreversible: true", "--irreversible" },
    { "background: true", "--detach" },
    { "force: true", "--force" },
    { "rescue: true", "--rescue" },
    { "rescue is for", "--rescue is for" },
    { "in: \"app\"", "--in app" },
    { "in: \"debugger\"", "--in debugger" },
    { "user: \"", "--user \"" },
    { "raise max_bytes, or narrow the search with pattern, since or until",
      "narrow it with --since, --until, --tail or --grep" },
    { "; raise max_bytes", "" },
    { "ca_file", "--ca-file" },
    { "change_id", "the ID" },
    { "max_pause_seconds", "--max-pause" },
    { "lifetime_seconds", "--lifetime" },
    { "timeout_seconds", "--timeout" },
    { "wait_seconds", "--wait" },
    { "undo_on_failure", "--undo-on-failure" },
    { "unset_env", "--unset-env" },
    { "`approval`", "--approval" },
    { "`apps`", "--apps" },
    { "`check`", "--check" },
    { "`contains`", "--contains" },
    { "`expires`", "--expires" },
    { "`pattern`", "--grep" },
    { "`previous`", "--previous" },
    { "`scope`", "--scope" },
    { "`skip`", "--skip" },
    { "`user`", "--user" },
};

// So that a path or a variable of the user's stays as it is.
static bool is_within_word(const char *text, const char *at, size_t length) {
    return (isalpha((unsigned char)*at) && at > text && strchr(TEXT_ALNUM "_/.-'", at[-1])) ||
           (isalpha((unsigned char)at[length - 1]) && at[length] &&
            strchr(TEXT_ALNUM "_/=", at[length]));
}

char *wording_for_person(const char *text) {
    struct buf out = { 0 };
    for (const char *at = text; *at;) {
        size_t i = 0;
        while (i < COUNT(phrases) && !(text_starts(at, phrases[i][0]) &&
                                       !is_within_word(text, at, strlen(phrases[i][0]))))
            i++;
        if (i < COUNT(phrases))
            buf_add_text(&out, phrases[i][1]);
        else
            buf_add_char(&out, *at);
        at += i < COUNT(phrases) ? strlen(phrases[i][0]) : 1;
    }
    return buf_take(&out);
}
