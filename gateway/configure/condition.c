#include "gateway/configure/condition.h"

#include <signal.h>

#include "base/text.h"
#include "base/timestamp.h"
#include "docker/inspect.h"

enum { STEADY_SECONDS = 10, BY_SIGNAL = 128 };

// One that was stopped on purpose may well be sound.
static enum condition judge_stopped(json_object *app) {
    json_object *state = json_get(app, "State");
    int code = container_exit_code(app);
    if (*json_get_text_or(state, "Error", ""))
        return CONDITION_UNSTARTABLE;
    bool was_stopped = !code || code == BY_SIGNAL + SIGTERM || code == BY_SIGNAL + SIGKILL;
    return was_stopped && !json_get_bool(state, "OOMKilled") &&
                   container_state(app) != STATE_RESTARTING
               ? CONDITION_SOUND
               : CONDITION_CRASHED;
}

enum condition condition_judge(json_object *app, json_object *probe, int64_t now) {
    if (container_state(app) != STATE_RUNNING)
        return judge_stopped(app);
    auto_json *ports = container_published_ports(app);
    if (json_get_bool(probe, "reachable"))
        return json_get_int(probe, "http_status") >= 500 ? CONDITION_FAILING : CONDITION_SOUND;
    if (json_get_int(app, "RestartCount") &&
        now - container_time(app, "StartedAt") < STEADY_SECONDS * NANOSECONDS)
        return CONDITION_CRASHED;
    if (json_get(probe, "reachable") || text_is(container_health_status(app), "unhealthy"))
        return CONDITION_DEAF;
    return !container_health(app) && json_length(ports) &&
                   json_length(json_get(probe, "closed")) == json_length(ports)
               ? CONDITION_DEAF
               : CONDITION_SOUND;
}

bool condition_lets_stay(enum condition before, enum condition after) {
    return before < CONDITION_SOUND && after >= before;
}
