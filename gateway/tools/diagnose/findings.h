// The kinds of finding, how bad each is, and what to do next. Pure.
#pragma once

#include "base/alloc.h"
#include "base/json.h"

// Worst first. A cause comes before what it usually leads to.
enum finding_kind {
    FINDING_OOM_KILLED,
    FINDING_START_FAILED,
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
    FINDING_NOT_WRITABLE,
    FINDING_BIND_REPLACED,
    FINDING_CPU_THROTTLED,
    FINDING_UNHEALTHY,
    FINDING_RESTARTED,
    FINDING_LOG_ERRORS,
    FINDING_FILES_CHANGED,
    FINDING_KINDS,
};

struct findings {
    json_object *items; // { app, kind, evidence, next }
    json_object *app;   // inspected: the one that is being checked
};

// The format gives the evidence.
void findings_add(struct findings *findings, enum finding_kind kind, const char *format, ...)
    PRINTF(3, 4);
// Sorts items, which may also be a peer's.
void findings_sort(json_object *items);
