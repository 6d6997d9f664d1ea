// Judges whether a text is plainly a setting: a number, a switch, words, a path or a host. Pure.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// How much of a field, which has no space or quote, can be shown. If not all, that is nothing, or
// the scheme, host and folders before the first part that could be a secret.
size_t setting_plain_start(const char *field);

// Whether the name says that the value is an ID, a checksum or the like, though it looks random.
bool setting_is_public(const char *name, const char *value);

// Whether a single word is none that a setting would have, as a password is.
bool setting_looks_chosen(const char *value);
enum { SETTING_SHORTEST_RANDOM = 16 };
// Whether a value looks made by a machine, so that in a file it is hidden whatever its name.
bool setting_is_random(const char *value);
