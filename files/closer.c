#include "files/closer.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { FDS_FOR_A_THREAD = CLOSER_BATCH / CLOSER_THREADS };

struct work {
    const int *fds;
    atomic_int left;
};

static void *close_some(void *context) {
    struct work *work = context;
    for (int at; (at = --work->left) >= 0;)
        close(work->fds[at]);
    return NULL;
}

void closer_flush(struct closer *closer) {
    struct work work = { closer->fds, closer->count };
    pthread_t threads[CLOSER_THREADS];
    int started = 0;
    while (started < closer->count / FDS_FOR_A_THREAD &&
           pthread_create(&threads[started], NULL, close_some, &work) == 0)
        started++;
    close_some(&work);
    while (started)
        pthread_join(threads[--started], NULL);
    closer->count = 0;
}

void closer_add(struct closer *closer, int *fd) {
    if (*fd >= 0)
        closer->fds[closer->count++] = *fd;
    *fd = -1;
    if (closer->count == CLOSER_BATCH)
        closer_flush(closer);
}
