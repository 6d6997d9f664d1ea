// The Docker client's own files: config.json, and the contexts beside it. Each is read afresh.
#pragma once

#include "base/json.h"

// Lends their folder.
const char *docker_config_directory(void);

// Gives a reference to config.json, or NULL. One that cannot be read is logged.
json_object *docker_config_read(void);

// Adds the build arguments that lead a build through a proxy: those of config.json, as `docker
// build` does, and otherwise this program's own variables.
void docker_config_add_proxies(json_object *arguments, const char *host);

// What `docker context` has chosen. The caller frees both strings.
struct docker_context {
    char *host;         // NULL for the default context
    char *certificates; // their folder; NULL without TLS
};
int docker_config_find_context(struct docker_context *context, struct error *err);

// Gives a tidied copy of an environment variable, "" if it is unset.
char *docker_variable(const char *name);
