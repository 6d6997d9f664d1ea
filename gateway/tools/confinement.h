// What a debugger may show a key that lacks `operate`: no more than a sandbox would get. Pure.
#pragma once

#include "common/wire/frame.h"
#include "reconcile/plan/mounts.h"

// Writes a request's READABLE and LISTABLE fields.
void confinement_write(const struct mounts *mounts, struct wire_out *fields);
