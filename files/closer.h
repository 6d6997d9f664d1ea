// Closes many descriptors side by side. To close the last one of a replaced file frees its blocks,
// and some file systems wait for the disk each time; one by one, that is most of a copy's time.
#pragma once

enum { CLOSER_THREADS = 8, CLOSER_BATCH = 128 };

// All zeroes is empty.
struct closer {
    int fds[CLOSER_BATCH];
    int count;
};

// Takes *fd, unless it is negative, and makes it so.
void closer_add(struct closer *closer, int *fd);

// Returns when all are closed. No thread outlives it.
void closer_flush(struct closer *closer);
#define auto_closer __attribute__((cleanup(closer_flush))) struct closer
