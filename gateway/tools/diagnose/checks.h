// The checks of sandbox_diagnose. Each is a pure function from what was observed to findings.
#pragma once

#include "base/timestamp.h"
#include "base/units.h"
#include "gateway/filter/mask.h"
#include "gateway/tools/diagnose/findings.h"

// All but the first three are NULL if they could not be observed.
struct observations {
    json_object *app; // inspected
    int64_t now;      // on the Engine's clock
    const struct masker *masker;
    json_object *events;       // its recent die, oom and stop, as the Engine gives them
    json_object *errors;       // groups of log lines (gateway/filter/repeats.h), masked
    const char *last_line;     // of its log, masked
    json_object *usage;        // gateway/tools/app/usage.h
    json_object *listeners;    // gateway/tools/report.h
    json_object *dependencies; // dependencies.h
    json_object *neighbours;   // gateway/tools/neighbours.h
};

// How long before `now` a time is, to the second.
static inline struct units_text observations_age(const struct observations *seen, int64_t time) {
    int64_t seconds = (seen->now - time) / NANOSECONDS;
    return units_format_duration(seconds < 1 ? 1 : (double)seconds);
}

typedef void check(const struct observations *seen, struct findings *findings);

check check_exit, check_restarts, check_health, check_logs;                     // check_state.c
check check_cpu, check_memory, check_processes, check_descriptors, check_disks; // check_limits.c
check check_ports, check_dependencies, check_stale_addresses;                   // check_network.c
check check_permissions, check_replaced_binds, check_changed_files;             // check_files.c
