// Linux capabilities, by name and as sets. A set has the kernel's own bit for each. Pure.
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

// Lends a capability's name as the Engine spells it, without CAP_; NULL if there is no such one.
const char *capability_name(const char *typed, struct error *err);

// Those that `docker exec` gives root in an inspected container.
uint64_t capabilities_of(json_object *container);
// Lends the name of one that the container was given and that can reach the host, or NULL.
const char *capabilities_find_dangerous(json_object *container);
