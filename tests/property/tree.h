// Random trees, random edits of them, and their comparison.
#pragma once

#include "runner/journal/journal.h"

void chance_seed(uint64_t seed);
unsigned chance(unsigned choices); // from 0 to choices - 1

// Makes one edit below `top`, which may well fail. The journal is told first, as a recorder would
// tell it, and can refuse.
void tree_edit(const char *top, struct journal *journal);

// One line for each path, with its type, owner, mode, content and number of names. The caller
// frees the text.
char *tree_describe(const char *top);
