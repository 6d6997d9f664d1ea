// Where a compose project's files are, and what is known of them. Pure. A *project* is:
//
//   name, folder
//   listed[]     the compose files that compose was given, in their order
//   included[]   those that they include
//   env_files[]  where variables are looked up for `${NAME}`; `has_env_files` if it was given them
//   files        { PATH: { text, base, edited } }, for each that could be read. `text` is what is
//                on disk, `base` what a rewrite begins with, and `edited` what it gave
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "gateway/compose/document.h"

enum { PROJECT_MAX_FILES = 32, PROJECT_MAX_FILE = 256 << 10 };

// Gives the project of an inspected container that compose made, from labels that its image did not
// supply; or NULL, with why its files cannot be edited.
json_object *project_locate(json_object *app, json_object *image, struct error *err);

// Lends the name of a program that writes the project's files anew from its own records, or NULL.
const char *project_find_manager(json_object *project, json_object *app);

// Whether a listed container is of another project, which may read this file too.
bool project_shares_file(json_object *project, json_object *listed, const char *path);

// Gives the compose files, with the one that counts most first.
json_object *project_list_yaml(json_object *project);
// Gives the files within the project's folder that a compose file includes, or with a service's
// name those that are its env_file.
json_object *project_list_named(json_object *project, const char *path, const struct element *root,
                                const char *service);
