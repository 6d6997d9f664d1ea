// A clone's app is named NAME.clone-ID, and its project likewise. Pure.
//
// The ID shows which key made it, so any gateway can tell who reaches it from the name alone.
#pragma once

#include <stdbool.h>

#define CLONE_INFIX ".clone-"
#define LABELS_OF_CLONE "sidebox.clone." // stands for com.docker.compose. in its labels
enum { CLONE_ID_LENGTH = 16 };

struct clone_id {
    char text[CLONE_ID_LENGTH + 1];
};

// `maker` is the digest of a key.
struct clone_id clone_id_new(const char *maker);
bool clone_id_is_by(const char *id, const char *maker);

// Lends the ID in a clone's name. Gives NULL for any other name, and for NULL.
const char *clone_id_of(const char *name);
// Whether both are of one clone, or neither is of any.
bool clone_is_same(const char *name, const char *other);
char *clone_original_name(const char *name); // any other name as it is; the caller frees it
