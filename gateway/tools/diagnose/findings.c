#include "gateway/tools/diagnose/findings.h"

#include <string.h>

#include "base/text.h"
#include "docker/inspect.h"
#include "gateway/tools/observe.h"

// The names are public.
static const struct {
    const char *name, *next;
    bool is_in_definition; // the lasting fix may be a variable, a limit or a network
} kinds[FINDING_KINDS] = {
    [FINDING_OOM_KILLED] = { "oom_killed",
                             "Find what uses the memory with sandbox_list_processes, and cut that "
                             "down or have the limit raised.",
                             true },
    [FINDING_START_FAILED] = { "start_failed",
                               "The error names what is missing or taken. Mend that, and start it "
                               "with sandbox_control_app.",
                               true },
    [FINDING_CRASH_LOOP] = { "crash_loop",
                             "Read why with sandbox_read_logs. Change its files with rescue: true, "
                             "and restart it with sandbox_control_app." },
    [FINDING_EXITED] = { "exited", "Read why with sandbox_read_logs. Change its files with rescue: "
                                   "true, and start it with sandbox_control_app." },
    [FINDING_STOPPED] = { "stopped",
                          "If it should be running, start it with sandbox_control_app." },
    [FINDING_PAUSED] = { "paused",
                         "If it should be running, restart it with sandbox_control_app." },
    [FINDING_DISK_FULL] = { "disk_full", "List the folder with sandbox_read_file, and remove or "
                                         "truncate what can go. lsof +L1 in the debugger shows "
                                         "deleted files that are still open." },
    [FINDING_INODES_FULL] = { "inodes_full", "Find the folder with the many small files, and "
                                             "remove those that can go." },
    [FINDING_DESCRIPTOR_LIMIT] = { "descriptor_limit",
                                   "ls -l /proc/PID/fd in the debugger shows what is open. A "
                                   "restart frees them; a leak needs a fix in the app.",
                                   true },
    [FINDING_PROCESS_LIMIT] = { "process_limit",
                                "sandbox_list_processes shows what has piled up. End those, or "
                                "have the app start fewer.",
                                true },
    [FINDING_MEMORY_LIMIT] = { "memory_limit",
                               "Find what uses the memory with sandbox_list_processes, and cut "
                               "that down or have the limit raised.",
                               true },
    [FINDING_DEPENDENCY_DOWN] = { "dependency_down",
                                  "Diagnose that app, and start it with sandbox_control_app." },
    [FINDING_OTHER_NETWORK] = { "other_network",
                                "sandbox_control_app with action connect joins them.", true },
    [FINDING_UNRESOLVED_HOST] = { "unresolved_host",
                                  "Check the name, and that what it means is running and on one of "
                                  "the app's networks.",
                                  true },
    [FINDING_LOOPBACK_ONLY] = { "loopback_only",
                                "Set the server's address to 0.0.0.0, and restart it." },
    [FINDING_NOT_LISTENING] = { "not_listening", "Compare the port in the server's configuration, "
                                                 "or see in its logs whether it has started." },
    [FINDING_CANNOT_CONNECT] = { "cannot_connect", "sandbox_inspect_app on that app shows the "
                                                   "ports and addresses that it listens on." },
    [FINDING_STALE_ADDRESS] = { "stale_address",
                                "The app may have resolved a name once and kept the address. "
                                "Reload or restart it with sandbox_control_app." },
    [FINDING_NOT_WRITABLE] = { "not_writable", "If the app has to write there, give it the folder "
                                               "with chown, in the sandbox." },
    [FINDING_BIND_REPLACED] = { "bind_replaced", "Only a restart, with sandbox_control_app, mounts "
                                                 "the host's new file." },
    [FINDING_CPU_THROTTLED] = { "cpu_throttled",
                                "Find what is busy with sandbox_list_processes, and cut that down "
                                "or have the limit raised.",
                                true },
    [FINDING_UNHEALTHY] = { "unhealthy", "Run the health check's command in the app, or probe its "
                                         "address with sandbox_check_connectivity." },
    [FINDING_RESTARTED] = { "restarted", "sandbox_read_logs has what it wrote before." },
    [FINDING_LOG_ERRORS] = { "log_errors", "sandbox_read_logs has the lines around these." },
    [FINDING_FILES_CHANGED] = { "files_changed", "If the app has not read them again, reload or "
                                                 "restart it with sandbox_control_app." },
};

void findings_add(struct findings *findings, enum finding_kind kind, const char *format, ...) {
    va_list values;
    va_start(values, format);
    auto_free char *evidence = xvformat(format, values);
    va_end(values);
    auto_free char *where = compose_where(findings->app);
    json_object *item = json_push_object(findings->items);
    json_set_text(item, "app", container_name(findings->app));
    json_set_text(item, "kind", kinds[kind].name);
    json_set_text(item, "evidence", evidence);
    if (kinds[kind].is_in_definition)
        json_set_format(item, "next", "%s A lasting change goes in %s.", kinds[kind].next, where);
    else
        json_set_text(item, "next", kinds[kind].next);
}

static int rank_of(json_object *item) {
    int rank = 0;
    while (rank < FINDING_KINDS && !text_is(json_get_text(item, "kind"), kinds[rank].name))
        rank++;
    return rank;
}

static int worst_first(const void *a, const void *b) {
    json_object *first = *(json_object *const *)a, *second = *(json_object *const *)b;
    int order = rank_of(first) - rank_of(second);
    for (const char *const *field = WORDS("app", "evidence"); !order && *field; field++)
        order = strcmp(json_get_text_or(first, *field, ""), json_get_text_or(second, *field, ""));
    return order;
}

void findings_sort(json_object *items) {
    json_object_array_sort(items, worst_first);
}
