// An app's entry: how callers name it, and where it is. Gateways send each other entries as JSON,
// and a procedure stores its own.
#pragma once

#include "base/json.h"

// Its texts are lent from `json`. The first four are never NULL.
struct app_entry {
    json_object *json;
    const char *id, *name, *node, *lineage; // see gateway/history/history.h
    const char *project, *service, *slot;   // from compose or Swarm; a slot is a replica's number
    const char *peer;          // the address of the gateway that has it, if not this one
    bool is_task, is_finished; // of Swarm
    bool is_cut_off;           // its peer cannot be reached
};

// The JSON for an opted-in container; gives a reference.
json_object *entry_describe(const char *id, const char *name, json_object *labels, bool has_exited,
                            const char *node);
struct app_entry entry_of(json_object *json);

// The first gives one that keeps its JSON until the second. Both accept NULL.
struct app_entry *entry_copy(const struct app_entry *entry);
void entry_free(struct app_entry *entry);

bool entry_is_of_project(const struct app_entry *entry, const char *project);
