// The operator's settings that shape sandboxes.
#pragma once

#include <stdint.h>

#include "base/settings.h"

enum undo { UNDO_OFF = -1, UNDO_ON, UNDO_REQUIRED }; // from the least strict

struct policy {
    char *image; // NULL for the toolbox
    int64_t memory, pids;
    double cpus;
    char *compose_image; // NULL for the one that sidebox builds
    char *toolbox_base, *vm_base, *compose_base, *build_network;
    int64_t kvm_group;      // 0 for none
    struct strings allow;   // as policy_check_allow spells them
    struct strings include; // patterns for the names of containers that need no label
    bool share_by_name, has_debugger;
    enum undo undo;
    double rescue_idle, debugger_idle;
};

// These serve settings and labels alike.
setting_parser policy_parse_image;   // char *
setting_parser policy_parse_memory;  // int64_t
setting_parser policy_parse_cpus;    // double
setting_parser policy_parse_pids;    // int64_t
setting_parser policy_parse_sharing; // bool
setting_parser policy_parse_undo;    // enum undo

// Checks --allow, and brings each item to the one spelling that policy_allows expects.
int policy_check_allow(struct policy *policy, struct error *err);

bool policy_allows(const struct policy *policy, const char *item); // such as "cap:SYS_PTRACE"

// The toolbox's name, which changes with the Dockerfile and the base. The caller frees it.
char *policy_toolbox_name(const struct policy *policy);
char *policy_compose_name(const struct policy *policy); // likewise, or --compose-image
