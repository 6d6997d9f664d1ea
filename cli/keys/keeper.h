// Where `sidebox key` does its work: in this machine's keys file, or through a gateway.
#pragma once

#include "cli/config.h"
#include "gateway/api/keyfile.h"

// Each gives a reference to a result as the routes under /v1/keys have it, or NULL.
struct keeper {
    json_object *(*create)(const struct config *config, struct key *key, struct error *err);
    json_object *(*list)(const struct config *config, struct error *err);
    json_object *(*revoke)(const struct config *config, const char *name, struct error *err);
};

extern const struct keeper keeper_file, keeper_gateway;
