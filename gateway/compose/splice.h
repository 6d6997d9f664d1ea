// Changes one value in YAML text, and no other byte. Pure.
//
// A path is a list of keys, as document.h has them. Each of these returns false for a layout that
// it cannot change, and the text may then be half changed. That the result means what was wanted
// is for the caller to prove, since an alias elsewhere may share the value.
#pragma once

#include "base/buf.h"
#include "base/json.h"

// Makes the mappings on the way. One that is only inherited gets a copy that merges it in.
bool splice_set(struct buf *text, const char *const *path, json_object *value);
bool splice_append(struct buf *text, const char *const *path, json_object *item); // to a sequence
// Also removes the collections that this leaves empty.
bool splice_remove(struct buf *text, const char *const *path);
