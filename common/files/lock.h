// Keeps two writers of one file apart, also when they are in different containers.
#pragma once

#include "common/files/place.h"

struct lock {
    int folder, file;
};
#define LOCK_NONE ((struct lock){ -1, -1 })

// Locks the place's folder, and also a file that can be reached through another one. It then
// looks the name up again. An app may hold such a lock for as long as it runs, so after 2 s we go
// on without it. Returns -1 and sets errno on failure.
int lock_place(struct lock *lock, struct place *place);

void lock_release(struct lock *lock);
#define auto_lock __attribute__((cleanup(lock_release))) struct lock

// Waits until no other write of this sandbox is under way. The turn lasts until the process exits.
int lock_sandbox(struct problem *problem);
// Call this first if the process will have changed its root by then.
void lock_open_sandbox(void);
