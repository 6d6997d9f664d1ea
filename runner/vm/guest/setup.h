// Steps of a guest's boot. None can be done without, so each ends the guest if it fails.
#pragma once

#include "common/wire/frame.h"

// Says what happened on the console, and ends the guest.
_Noreturn void setup_halt(const char *why);
// Halts if `result` is negative, with errno; otherwise returns it.
int setup_check(long result, const char *verb, const char *noun);

// Makes the folder first, if it is missing.
void setup_mount(const char *source, const char *target, const char *type, unsigned long flags,
                 const char *options);
void setup_write(const char *path, struct wire_view content);
void setup_write_text(const char *path, const char *text);
