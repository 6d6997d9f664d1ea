// Which runners understand a request. A gateway asks this before it sends one, and a runner before
// it serves one, so no field is ever ignored.
#pragma once

#include "wire/frame.h"

// A set of features is a bit for each.
#define FEATURE_BIT(feature) (1U << (feature))
enum {
    FEATURES_OURS = FEATURE_BIT(FEATURE_SAFE_WRITE) | FEATURE_BIT(FEATURE_COPY) |
                    FEATURE_BIT(FEATURE_DEBUGGER) | FEATURE_BIT(FEATURE_SEARCH) |
                    FEATURE_BIT(FEATURE_PROBE_OPTIONS) | FEATURE_BIT(FEATURE_TASK_OWNER) |
                    FEATURE_BIT(FEATURE_WATCH) | FEATURE_BIT(FEATURE_RECORD) |
                    FEATURE_BIT(FEATURE_PREVIEW) | FEATURE_BIT(FEATURE_FORWARD),
    FEATURES_UNKNOWN = FEATURE_BIT(0), // no runner has it
};

// Includes FEATURES_UNKNOWN if this build does not know the type, or one of the fields.
unsigned features_needed(enum wire_type type, struct wire_view fields);

void features_write_hello(struct wire_out *out);
// Leaves out those that this build does not know.
unsigned features_read_hello(struct wire_view fields);
