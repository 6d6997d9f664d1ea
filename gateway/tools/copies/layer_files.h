// Copies files out of an old container's own layer (gateway/configure/layer.h), and into a new one.
// An *archive* is a string of bytes: a folder's path, a NUL, and a tar of what goes there.
#pragma once

#include "gateway/call/call.h"
#include "gateway/configure/layer.h"

// Both arrays are lent: the archives, and the first paths of the files in them. The names are given
// after an error too. ERR_TOO_LARGE means that a change cannot hold the files.
typedef void layer_files_done(struct call *call, json_object *archives, json_object *names,
                              const struct error *err);

// Both use call->step and call->state.
void layer_files_fetch(struct call *call, json_object *member, enum layer_part part,
                       layer_files_done *done);
void layer_files_put(struct call *call, const char *container, json_object *archive, op_done *done);

char *layer_files_path(json_object *archive); // of what it holds; the caller frees it
json_object *layer_files_pack(const char *folder, const struct buf *tar); // gives an archive
