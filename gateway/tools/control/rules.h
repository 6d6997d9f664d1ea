// What sandbox_control_app refuses, from its arguments and from the app. Pure.
#pragma once

#include "base/error.h"
#include "base/json.h"

// The tool's `check`.
int rules_check_arguments(json_object *arguments, struct error *err);
// The part of that for the argument `check`.
int rules_check_target(json_object *arguments, struct error *err);

// `app` is inspected.
int rules_check_app(json_object *arguments, json_object *app, struct error *err);

// The number of the `signal` argument, which is HUP, SIGHUP or 1; 0 if it is none of those.
int rules_signal(json_object *arguments);
