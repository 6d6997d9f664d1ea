// Keeps a virtual machine: boots it, falls back from KVM to emulation, notices that it has hung or
// ended, and writes the report of common/wire/vm.h.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// `options` ends with NULL.
void machine_open(char **options);
void machine_turn(void);
void machine_note_reaped(pid_t pid, int status);

bool machine_has_booted(void);
bool machine_has_ended(void);
int machine_exit_status(void); // 0 unless it has failed
