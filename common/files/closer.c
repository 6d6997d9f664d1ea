#include "common/files/closer.h"

#include <string.h>
#include <unistd.h>

enum { FDS_FOR_A_THREAD = CLOSER_BATCH / CLOSER_THREADS };

static void *close_some(void *context) {
    struct closer *closer = context;
    for (int at; (at = --closer->closing_count) >= 0;)
        close(closer->closing[at]);
    return NULL;
}

// If no thread could be started, this closes the whole batch itself.
static void finish_batch(struct closer *closer) {
    close_some(closer);
    while (closer->thread_count)
        pthread_join(closer->threads[--closer->thread_count], NULL);
}

static void start_batch(struct closer *closer) {
    finish_batch(closer);
    memcpy(closer->closing, closer->waiting, sizeof closer->closing);
    closer->closing_count = closer->waiting_count;
    while (closer->thread_count < closer->waiting_count / FDS_FOR_A_THREAD &&
           pthread_create(&closer->threads[closer->thread_count], NULL, close_some, closer) == 0)
        closer->thread_count++;
    closer->waiting_count = 0;
}

void closer_add(struct closer *closer, int *fd) {
    if (*fd >= 0)
        closer->waiting[closer->waiting_count++] = *fd;
    *fd = -1;
    if (closer->waiting_count == CLOSER_BATCH)
        start_batch(closer);
}

void closer_finish(struct closer *closer) {
    start_batch(closer);
    finish_batch(closer);
}
