// Judges from what has been seen of an app, since an action, whether it is ready. Pure.
#pragma once

#include "base/json.h"

enum readiness {
    READINESS_PENDING, // look again
    READINESS_READY,
    READINESS_UNREADY,
    READINESS_UNKNOWN,
};

struct judgement {
    enum readiness readiness;
    const char *words; // what made it ready, or why that cannot be told; or NULL
    bool by_others;    // it cannot be told since someone else has stopped the app
};

struct sighting {
    const char *action;
    bool has_check;
    bool has_rollback; // so that ready must hold for a while
    bool is_over;      // the wait has run out
    int64_t acted_at;  // on the Engine's clock

    json_object *app;
    int64_t crashes;
    double up_for;                // since the action, or the last crash
    json_object *probe, *earlier; // as probe.h has them, now and before the action; or NULL
    bool cannot_probe;
    bool doubts_health; // its check is new, so the app must also pass as one that has none
    double same_for;    // how long the probe has given this answer
};

// Whether the judgement needs `probe`.
bool readiness_needs_probe(const struct sighting *sighting);
struct judgement readiness_judge(const struct sighting *sighting);

// How long an inspected app is waited for, unless the call says.
double readiness_usual_wait(json_object *app);
