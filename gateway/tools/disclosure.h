// How much a key may learn from the masks over an app's secrets.
//
// A key that can write can put a guess in a file and read it back. If the guess came back masked,
// or with the tag of a variable, it would be confirmed. That matters unless the key may enter the
// app, where it could read the variable anyway.
#pragma once

#include "gateway/call/call.h"
#include "gateway/filter/mask.h"

// `blueprint` is NULL if the app's labels are bad.
bool disclosure_may_enter(const struct call *call, const struct blueprint *blueprint);
// Whether the app's variables may have tags, and be looked for in files.
bool disclosure_allows_tags(const struct call *call, const struct blueprint *blueprint);
void disclosure_for_files(struct masker *masker, const struct call *call,
                          const struct blueprint *blueprint);

// Writes a request's READABLE and LISTABLE fields, with which a debugger shows a key that lacks
// `operate` no more than a sandbox would get.
void confinement_write(const struct mounts *mounts, struct wire_out *fields);
