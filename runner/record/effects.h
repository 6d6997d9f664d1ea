// Tells a journal what a held system call is about to do.
#pragma once

#include "runner/journal/journal.h"
#include "runner/record/traps.h"

// Returns -1 and sets errno if the call must fail.
int effects_note(struct journal *journal, const struct trapped *call);
