// Starts QEMU with a fresh disk.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct qemu {
    pid_t pid;
    int port;    // the relay's
    int console; // what the guest's kernel and QEMU itself print
};

// The caller owns the descriptors. A failure after the fork is told on the console.
// Returns -1 and sets errno on any other.
int qemu_start(struct qemu *qemu, bool uses_kvm);
