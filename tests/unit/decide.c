#include "reconcile/plan/decide.h"
#include "base/timestamp.h"
#include "tests/unit/unit.h"

#define AT(seconds) ((seconds)*NANOSECONDS)
#define BOTH_UP .app = STATE_RUNNING, .sandbox = STATE_RUNNING, .now = AT(100)

static const struct {
    const char *name;
    enum step step;
    struct observed seen;
    struct attempts attempts;
} steps[] = {
    { "a squatted name is reported", STEP_REPORT, { BOTH_UP, .name_is_taken = true } },
    { "a squatter outlives the app",
      STEP_NONE,
      { .sandbox = STATE_RUNNING, .name_is_taken = true } },
    { "a removal is waited for", STEP_WAIT, { .app = STATE_RUNNING, .sandbox = STATE_REMOVING } },
    { "app gone", STEP_REMOVE, { .sandbox = STATE_EXITED } },
    { "app being removed", STEP_REMOVE, { .app = STATE_REMOVING, .sandbox = STATE_RUNNING } },
    { "app dead", STEP_REMOVE, { .app = STATE_DEAD, .sandbox = STATE_CREATED } },
    { "finished task",
      STEP_REMOVE,
      { .app = STATE_EXITED, .app_is_over = true, .sandbox = STATE_EXITED } },
    { "app restarting", STEP_KILL, { .app = STATE_RESTARTING, .sandbox = STATE_RUNNING } },
    { "app exited", STEP_KILL, { .app = STATE_EXITED, .sandbox = STATE_PAUSED } },
    { "app created", STEP_KILL, { .app = STATE_CREATED, .sandbox = STATE_RUNNING } },
    { "a stopped sandbox is kept", STEP_NONE, { .app = STATE_EXITED, .sandbox = STATE_EXITED } },
    { "sandbox dead", STEP_REMOVE, { .app = STATE_RUNNING, .sandbox = STATE_DEAD } },
    { "sandbox absent", STEP_CREATE, { .app = STATE_PAUSED } },
    { "sandbox created", STEP_START, { .app = STATE_RUNNING, .sandbox = STATE_CREATED } },
    { "two failures",
      STEP_START,
      { .app = STATE_RUNNING, .sandbox = STATE_EXITED },
      { .failures = 2 } },
    { "three failures",
      STEP_REPLACE,
      { .app = STATE_RUNNING, .sandbox = STATE_EXITED },
      { .failures = 3 } },
    { "three more",
      STEP_BACK_OFF,
      { .app = STATE_RUNNING, .sandbox = STATE_EXITED },
      { .failures = 3, .replaced = true } },
    { "older than the app",
      STEP_RESTART,
      { BOTH_UP, .app_started = AT(50), .sandbox_started = AT(50) - 1 } },
    { "the app restarted during the start",
      STEP_RESTART,
      { BOTH_UP, .sandbox_started = AT(50) },
      { .join_raced_app = true } },
    { "a start in the future is a clock step",
      STEP_NONE,
      { BOTH_UP, .app_started = AT(500), .sandbox_started = AT(50) } },
    { "settled", STEP_NONE, { BOTH_UP, .app_started = AT(40), .sandbox_started = AT(50) } },
    { "rescue runs beside a stopped app",
      STEP_CREATE,
      { .role = ROLE_RESCUE, .app = STATE_EXITED } },
    { "rescue outlasts a restart",
      STEP_NONE,
      { BOTH_UP, .role = ROLE_RESCUE, .app_started = AT(50) } },
    { "a paused sandbox is left alone",
      STEP_NONE,
      { .app = STATE_RUNNING, .sandbox = STATE_PAUSED } },
    { "a paused debugger is not",
      STEP_KILL,
      { .role = ROLE_DEBUGGER, .app = STATE_RUNNING, .sandbox = STATE_PAUSED } },
    { "rescue goes with the app", STEP_REMOVE, { .role = ROLE_RESCUE, .sandbox = STATE_RUNNING } },
};

EACH_ROW(steps) {
    assert_int_equal(decide(&row->seen, &row->attempts).step, row->step);
}

static void take(enum step step, struct observed *seen) {
    seen->sandbox = step == STEP_CREATE                         ? STATE_CREATED
                    : step == STEP_START                        ? STATE_RUNNING
                    : step == STEP_KILL || step == STEP_RESTART ? STATE_EXITED
                                                                : STATE_ABSENT;
    if (step == STEP_START)
        seen->sandbox_started = seen->now;
}

TEST(every_state_settles_within_four_steps) {
    for (int app = STATE_ABSENT; app <= STATE_DEAD; app++) {
        for (int sandbox = STATE_ABSENT; sandbox <= STATE_DEAD; sandbox++) {
            struct observed seen = { .app = app,
                                     .sandbox = sandbox,
                                     .app_started = AT(2),
                                     .sandbox_started = AT(1),
                                     .now = AT(3) };
            enum step step;
            for (int taken = 0; (step = decide(&seen, &(struct attempts){ 0 }).step) != STEP_NONE;
                 taken++) {
                assert_true(taken < 4);
                take(step, &seen);
            }
            assert_int_equal(state_is_up(seen.sandbox), state_is_up(seen.app));
        }
    }
}

TEST(a_quick_exit_counts_once_and_a_long_run_forgives) {
    struct attempts attempts = { 0 };
    struct observed seen = { .app = STATE_RUNNING,
                             .sandbox = STATE_EXITED,
                             .app_started = AT(1),
                             .sandbox_started = AT(2),
                             .sandbox_finished = AT(3),
                             .now = AT(4) };
    attempts_note(&attempts, &seen);
    attempts_note(&attempts, &seen);
    assert_int_equal(attempts.failures, 1);
    attempts_note(&attempts,
                  &(struct observed){ BOTH_UP, .app_started = AT(1), .sandbox_started = AT(5) });
    assert_int_equal(attempts.failures, 0);
}
