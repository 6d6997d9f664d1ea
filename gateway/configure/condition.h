// How well an app is doing, so that a new container can be held against the old one. Pure.
#pragma once

#include "base/json.h"

// From the worst.
enum condition {
    CONDITION_UNSTARTABLE,
    CONDITION_CRASHED,
    CONDITION_DEAF,    // it runs, but is unhealthy or lets no connection in
    CONDITION_FAILING, // it answers its check with an error
    CONDITION_SOUND,   // or nothing shows that it is not
};

// `app` is inspected, `probe` is as gateway/tools/control/probe.h has it or NULL, and `now` is on
// the Engine's clock.
enum condition condition_judge(json_object *app, json_object *probe, int64_t now);

// A fix can take several steps, so a change stays if the app was not sound before, and is no worse.
bool condition_lets_stay(enum condition before, enum condition after);
