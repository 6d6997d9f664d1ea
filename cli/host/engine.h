// The Engine, for the commands that talk to it themselves.
#pragma once

#include "cli/config.h"
#include "reconcile/site.h"

// Makes no request. Close the site either way; the config outlives it.
int engine_open(struct site *site, const struct config *config, struct error *err);
void engine_close(struct site *site);
#define auto_site __attribute__((cleanup(engine_close))) struct site

// For commands that do one thing after another: these run the loop until the work is done.

// Start an operation with `op` as its slot,
// engine_note_outcome as its callback and this as its owner.
struct outcome {
    struct op *op;
    struct error err;
    json_object *json;
};

op_done engine_note_outcome;
docker_done engine_note_reply; // also keeps its JSON, if it has any
int engine_await(struct outcome *outcome, struct error *err);

// Each gives a reference, or NULL and an error.
json_object *engine_query(const struct site *site, docker_query *query, const char *name,
                          struct error *err);
json_object *engine_list_containers(const struct site *site, struct error *err);
json_object *engine_list_services(const struct site *site, struct error *err);
