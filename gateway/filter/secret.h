// Judges whether a value is a secret, by its name and by its own looks. Pure.
#pragma once

#include <stdbool.h>

// Whether a value of this name can be one at all. Cheap, and true of every name of a secret.
bool secret_may_be_named(const char *name);
bool secret_is(const char *name, const char *value);

// Whether the name is that of an ID, a checksum or a public key.
bool secret_is_named_public(const char *name);

// Whether a value of this name may be a user's name followed by a password.
bool secret_may_hold_login(const char *name);

// Whether it could be an ordinary word or number of a sentence.
bool secret_is_wordlike(const char *value);
// Whether it looks made up by a machine, or by a person who was asked for a password.
bool secret_is_jumbled(const char *value);
