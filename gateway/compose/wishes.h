// A *wish* is one value that a service is to have in its compose files. Pure. It is one of:
//
//   { service, path[], value }          a field below the service; null removes it
//   { service, mount{...}, volume }     a mount, as an edit has it (gateway/configure/edit.h)
//   { service, network, name, joins }   whether it is on the network of that name
//
// `volume` and `network` are the keys by which the files call them. A `config` is the output of
// `docker compose config`, with each `$$` made a `$` again.
#pragma once

#include "base/json.h"

// Gives the config that compose has printed, or NULL.
json_object *wishes_read_config(const char *output, size_t length);
json_object *wishes_service(json_object *config, json_object *wish); // lent

// Adds those of an edit's wishes that the config does not fulfil already.
void wishes_add(json_object *wishes, json_object *config, const char *project, const char *service,
                json_object *edit);

// Whether a config has what a wish asks for.
bool wish_holds(json_object *wish, json_object *config);
// Lends the item of a service's `volumes` that is at this path, or NULL.
json_object *wishes_mount_at(json_object *service, const char *path);

// The wishes as YAML, for an owner who must put them in by hand. The caller frees it.
char *wishes_write_snippet(json_object *wishes);
// SOURCE:PATH, for a wish that puts a volume there. The caller frees it.
char *wish_write_mount(json_object *wish);
