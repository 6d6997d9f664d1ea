// What a debugger may show a key that lacks `operate`: no more than a sandbox would get. Pure.
#pragma once

#include "reconcile/plan/mounts.h"
#include "wire/frame.h"

// Writes a request's READABLE and LISTABLE fields.
void confinement_write(const struct mounts *mounts, struct wire_out *fields);
