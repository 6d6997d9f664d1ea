// A change belongs to a lineage (gateway/history/history.h), and its ID is enough to find that
// again. Pure.
#pragma once

#include <stdbool.h>

#include "common/manifest.h"

struct change_id {
    char text[CHANGE_ID_LENGTH + 1];
};
// Its last digit is 0. What a job's leftover processes change has a 1 there.
struct change_id change_id_new(const char *lineage);
bool change_id_is_of(const char *id, const char *lineage);
