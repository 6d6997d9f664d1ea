#include "base/watchdog.h"

#include <ev.h>

#include "base/log.h"
#include "base/metrics.h"
#include "base/timer.h"
#include "base/units.h"

// A busy host can cause the first, so only the second is worth an operator's attention.
static const double SLOW = 0.1, STALLED = 2;

static struct metric slow_turns = {
    .name = "sidebox_slow_turns_total",
    .help = "Turns of the event loop that took over 0.1 s, during which nothing else was served.",
};

static ev_check woken;
static ev_prepare about_to_sleep;
static double woke_at;

static void on_woken(struct ev_loop *loop, ev_check *watcher, int events) {
    woke_at = timer_now();
}

static void on_about_to_sleep(struct ev_loop *loop, ev_prepare *watcher, int events) {
    double took = timer_now() - woke_at;
    if (took < SLOW)
        return;
    metric_add(&slow_turns, NULL, NULL, 1);
    log_at(took < STALLED ? LOG_DEBUG : LOG_WARN, "slow turn of the event loop", "took",
           units_format_duration(took).text);
}

void watchdog_start(void) {
    woke_at = timer_now();
    metric_add(&slow_turns, NULL, NULL, 0);
    ev_check_init(&woken, on_woken);
    ev_set_priority(&woken, EV_MAXPRI);
    ev_check_start(EV_DEFAULT, &woken);
    ev_prepare_init(&about_to_sleep, on_about_to_sleep);
    ev_prepare_start(EV_DEFAULT, &about_to_sleep);
}
