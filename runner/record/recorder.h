// Records what a command does to the app's files. It runs in the job's keeper, which holds each of
// the job's writes (traps.h) until the journal has what that would destroy.
#pragma once

#include <sys/types.h>

#include "runner/journal/seal.h"
#include "runner/record/allocation.h"

struct recorder {
    struct wire_view request; // lent
    // Is told at once of a refusal, and of each interim manifest.
    void (*tell)(struct sealed so_far);
    struct refusal told;
    int64_t told_at_ms, interim_due_ms;
    enum trap_set traps;
    struct journal journal;
    int channel[2]; // by which the shell hands the listener over
    int listener, children;
    int own_root, own_folder; // while the keeper is in the app's root
    struct allocations allocations;
};

// Does little unless the request has a RECORD, a PIN or GUARDS_DISK. Close it either way.
void recorder_open(struct recorder *recorder, struct wire_view request,
                   void (*tell)(struct sealed so_far));
// For the shell's process, just before its exec. Returns -1 and sets errno if it must not run.
int recorder_enter(const struct recorder *recorder);
// For the keeper, once the shell has started.
void recorder_begin(struct recorder *recorder);

// As wait does, but records meanwhile.
pid_t recorder_wait(struct recorder *recorder, int *status);

// Ends the change. What the job's remaining processes do is a second one.
struct sealed recorder_seal(struct recorder *recorder);
// Notes, for that one, the files that such a process already has open for writing.
void recorder_adopt(struct recorder *recorder, pid_t process);
void recorder_close(struct recorder *recorder);
