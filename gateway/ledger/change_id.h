// A change outlives its app's container, so it belongs to a lineage: the app's name, or for a Swarm
// task its service and slot. Its ID is enough to find that again. Pure.
#pragma once

#include <stdbool.h>

#include "base/json.h"
#include "common/manifest.h"
#include "gateway/api/entry.h"

struct lineage {
    char text[256];
};
struct lineage lineage_of(const char *app_name, bool is_task);
struct lineage lineage_of_entry(const struct app_entry *entry);

struct change_id {
    char text[CHANGE_ID_LENGTH + 1];
};
// Its last digit is 0. What a job's leftover processes change has a 1 there.
struct change_id change_id_new(const struct lineage *lineage);
bool change_id_is_of(const char *id, const struct lineage *lineage);
