// Closes many descriptors in the background. To close the last one of a replaced file frees its
// blocks, and some file systems wait for the disk each time. That can be most of a copy's time.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

enum { CLOSER_THREADS = 8, CLOSER_BATCH = 64 };

// All zeroes is empty.
struct closer {
    int waiting[CLOSER_BATCH], waiting_count;
    int closing[CLOSER_BATCH];
    atomic_int closing_count;
    pthread_t threads[CLOSER_THREADS];
    int thread_count;
};

// Takes *fd, unless it is negative, and makes it so.
void closer_add(struct closer *closer, int *fd);

// Returns when all are closed. No thread outlives it.
void closer_finish(struct closer *closer);
#define auto_closer __attribute__((cleanup(closer_finish))) struct closer
