#include "cli/client/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/timer.h"
#include "base/units.h"

enum { WIDTH = 30 };
static const double DRAW_EVERY = 0.1;

struct progress progress_start(bool quiet) {
    return (struct progress){ .is_shown = !quiet && isatty(STDERR_FILENO), .began = timer_now() };
}

static void draw(struct progress *progress, double share) {
    char bar[WIDTH + 1] = "";
    for (int i = 0; i < WIDTH; i++)
        bar[i] = i < (int)(share * WIDTH) ? '=' : ' ';
    progress->drawn = timer_now();
    double rate = (double)progress->done / MAX(progress->drawn - progress->began, 0.001);
    fprintf(stderr, "\r[%s] %3d%%  %s  %s/s\033[K", bar, (int)(share * 100),
            units_format_size(progress->done).text, units_format_size((int64_t)rate).text);
}

void progress_add(struct progress *progress, int64_t bytes) {
    progress->done += bytes;
    if (progress->is_shown && timer_now() - progress->drawn >= DRAW_EVERY)
        draw(progress, MIN((double)progress->done / (double)MAX(progress->total, 1), 0.99));
}

void progress_end(struct progress *progress, bool is_complete) {
    if (progress->is_shown && is_complete)
        draw(progress, 1);
    if (progress->drawn > 0)
        fputc('\n', stderr);
}
