// Reads a command and a health check in the forms that a compose file has for them. Pure.
// Each takes text, JSON, or JSON within text, and gives a reference or NULL.
#pragma once

#include "base/error.h"
#include "base/json.h"

json_object *command_read(json_object *given, struct error *err);              // its words
json_object *command_read_health_check(json_object *given, struct error *err); // as in edit.h
