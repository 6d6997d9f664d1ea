// Recognises a mistyped label that was meant to narrow a sandbox. To ignore one would give its
// owner more than they asked for. Pure.
#pragma once

// `key` is tidied and in lower case, and is no label that we know. Lends the name of the label that
// it was probably meant as, or NULL. "enabled" is given only for a value that opts out.
const char *near_miss_of(const char *key, const char *value);
