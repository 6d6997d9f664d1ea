// Records what a terminal shows, as asciicast v2. What is typed is not recorded, unless it is
// echoed.
#pragma once

#include "gateway/activity/activity.h"

struct cast;

// The key and the call's ID outlive it. `configured` is the blueprint's.
struct cast *cast_new(struct activity *activity, const struct key *key, const char *call,
                      json_object *configured, int64_t columns, int64_t rows);

// These do nothing with NULL.
void cast_add_output(struct cast *cast, const char *data, size_t length);
void cast_add_resize(struct cast *cast, int64_t columns, int64_t rows);
void cast_free(struct cast *cast);
