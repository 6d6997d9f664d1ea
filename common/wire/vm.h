// What sidebox and the host of a virtual machine (vm/host/) agree on. A container keeps its
// options across upgrades, so an option that has been released must stay as it is.
#pragma once

#include "common/wire/paths.h"

// The container's entrypoint is the runner, this word, and then each option as --NAME=VALUE.
#define VM_COMMAND "machine"
#define VM_OPTION_IMAGE "--image="   // the guest's, for people
#define VM_OPTION_MEMORY "--memory=" // the container's, in bytes
#define VM_OPTION_CPUS "--cpus="
#define VM_OPTION_DISK "--disk="
#define VM_OPTION_PIDS "--pids="
#define VM_OPTION_IDLE "--idle="   // seconds after which an unused guest leaves
#define VM_OPTION_USER "--user="   // uid:gid of the guest's runner
#define VM_OPTION_GROUP "--group=" // one for each further group
#define VM_OPTION_LOCKED "--locked="
#define VM_OPTION_NETWORK "--network="
#define VM_OPTION_KVM "--kvm="

// A mount that the guest is to have at /data is at /shared/data in the container.
#define VM_PATH_SHARED "/shared"
#define VM_PATH_KVM "/dev/kvm"

// The host's report, as fields: RUNNING once the guest has booted, the accelerator as KIND, why
// that is not KVM as CAUSE, and after a failure its reason as TEXT and the console's end as DATA.
#define VM_PATH_REPORT PATH_RUN "/vm-report"

enum {
    VM_MAX_REPORT = 8192,
    VM_LEAST_MEMORY = 384 << 20,
    VM_KVM_BOOT_SECONDS = 15, // then emulation takes over
    VM_BOOT_SECONDS = 180,
    VM_SILENCE_SECONDS = 30, // after which a guest counts as hung
    VM_EXIT_NO_BOOT = 70,
    VM_EXIT_GUEST_FAILED = 71,
};
