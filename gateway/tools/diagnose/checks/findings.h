// The kinds of finding, and the order in which they are told. Pure.
#pragma once

#include "gateway/tools/diagnose/checks/observations.h"

// Worst first.
enum finding_kind {
    FINDING_OOM_KILLED,
    FINDING_START_FAILED,
    FINDING_MISSING,
    FINDING_CRASH_LOOP,
    FINDING_EXITED,
    FINDING_STOPPED,
    FINDING_PAUSED,
    FINDING_DISK_FULL,
    FINDING_INODES_FULL,
    FINDING_DESCRIPTOR_LIMIT,
    FINDING_PROCESS_LIMIT,
    FINDING_MEMORY_LIMIT,
    FINDING_DEPENDENCY_DOWN,
    FINDING_OTHER_NETWORK,
    FINDING_UNRESOLVED_HOST,
    FINDING_LOOPBACK_ONLY,
    FINDING_NOT_LISTENING,
    FINDING_CANNOT_CONNECT,
    FINDING_STALE_ADDRESS,
    FINDING_BAD_CERTIFICATE,
    FINDING_NOT_WRITABLE,
    FINDING_ACCESS_DENIED,
    FINDING_BIND_REPLACED,
    FINDING_CPU_THROTTLED,
    FINDING_UNHEALTHY,
    FINDING_RESTARTED,
    FINDING_LOG_ERRORS,
    FINDING_REQUEST_FAILED,
    FINDING_FILES_CHANGED,
    FINDING_KINDS,
};

struct finding {
    struct node node;
    const struct observations *of; // for a missing app, another of its project
    char *app;
    enum finding_kind kind;
    struct buf evidence;
    bool is_remark; // true, but no sign that anything is wrong: it goes in the app's line
    bool has_ended;
    bool stands_alone;     // no error points to it, so it is not taken for the cause of others
    bool is_in_definition; // it comes from how the app is mounted, so no file can mend it

    const char *limit;   // of sandbox_configure_app, if that mount's size is one
    const char *about;   // lent: the other app whose state it tells of, or NULL
    const char *network; // lent: one that would join it to that app
    const struct finding *cause;
    json_object *follows; // lent: the revision or change that came just before it, as an event
};

// The format gives the evidence. The list owns the finding.
struct finding *findings_add(struct list *findings, const struct observations *of,
                             enum finding_kind kind, const char *format, ...) PRINTF(4, 5);
void findings_free(struct list *findings);

// Lends one that is present trouble, or NULL.
struct finding *findings_find(const struct list *findings, const char *app, enum finding_kind kind);
static inline bool finding_is_trouble(const struct finding *finding) {
    return !finding->is_remark && !finding->has_ended;
}

const char *finding_name(enum finding_kind kind);
// Takes findings as sandbox_diagnose has them, which may also be a peer's, and gives them worst
// first, but each after its cause; up to `most` of them.
json_object *findings_order(json_object *items, size_t most);
