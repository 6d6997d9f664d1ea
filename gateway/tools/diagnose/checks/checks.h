// The checks of sandbox_diagnose. Each is a pure function from what was observed to findings.
#pragma once

#include "gateway/tools/diagnose/checks/errors.h"
#include "gateway/tools/diagnose/checks/findings.h"

enum { QUOTED = 300 }; // bytes of a line

typedef void check(const struct observations *seen, struct list *findings);

check check_exit, check_restarts, check_health;                                 // state.c
check check_logs, check_requests;                                               // answers.c
check check_cpu, check_memory, check_processes, check_descriptors, check_disks; // limits.c
check check_ports, check_stale_addresses, check_certificates;                   // network.c
check check_dependencies;                                                       // neighbours.c
check check_permissions, check_replaced_binds, check_changed_files;             // files.c
