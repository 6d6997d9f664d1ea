// How a container is set up, which is what a revision holds. Pure.
//
// A setup has the Engine's own values, secrets included, so that an app can go back to it. Equal
// setups are equal as lines of JSON.
#pragma once

#include "base/buf.h"
#include "base/json.h"

// Takes an inspected container, and its image's digest or NULL. Gives a reference.
json_object *setup_read(json_object *container, const char *digest);

// Gives an array of { field, from, to }, as masked text. A side that lacks the field is null.
json_object *setup_differences(json_object *before, json_object *after, bool has_tags);

// Adds those that also have their `app` as comments of a diff.
void setup_write_differences(struct buf *diff, json_object *differences);

// The names of a listed or inspected container's networks, as one text. The caller frees it.
char *setup_networks(json_object *container);
