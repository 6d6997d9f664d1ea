// Puts wishes (wishes.h) into a project's files (project.h). Pure. What it gives is a guess, until
// proof.h has passed it.
#pragma once

#include "base/error.h"
#include "base/json.h"

struct rewrite {
    json_object *project;
    // A value that comes from a variable in a `.env` or an env_file is changed there, and noted in
    // `assigned` as NAME: value. For the names in `shared`, the compose file gets a literal
    // instead.
    json_object *assigned, *shared;
};

// Sets each file's `edited`. The error says which wish the files' layout has no place for.
int rewrite_apply(const struct rewrite *rewrite, json_object *wishes, struct error *err);
