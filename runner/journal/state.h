// Reads the state of a file, and copies its content.
#pragma once

#include "common/files/place.h"
#include "common/manifest.h"

// Its type, owner, mode and size. A socket counts as nothing, since only its server can make it.
struct file_state state_of(const struct place *place);

// Adds its extended attributes, and gives them in `attributes` unless that is NULL.
int state_read_attributes(struct file_state *state, const struct place *place,
                          struct wire_out *attributes);

// Adds the proof to a state of that place. With a digest and a `copy` that is not -1, the
// content is also written there, at the state's `offset`. Returns -1 and sets errno on failure.
int state_prove(struct file_state *state, const struct place *place, enum proof proof, int copy);

// Whether the place has this state's type, and its content as far as it has a proof.
bool state_matches(const struct file_state *expected, const struct place *place);

// Tells a file, or a copy of it, from others at a small cost: it stands for the size and the first
// 64 KiB, or for the names in a folder. Gives 0 if they cannot be read.
uint64_t state_likeness(const struct place *place);

// Whether `data` holds the state's copy, whole.
bool state_is_copied(const struct file_state *state, int data);
// Writes that copy to `out`. Returns -1 and sets errno on failure.
int state_write_copy(const struct file_state *state, int data, int out);

// Finds paths with no link after their root. It keeps the last folder, so sorted paths are quick.
struct finder {
    struct place folder;
    bool has_folder;
};
#define FINDER_NONE ((struct finder){ PLACE_NONE })
// Returns false, with the place holding nothing, if the folder for it is missing or is none.
bool finder_find(struct finder *finder, const struct change_entry *entry, struct place *place);
void finder_close(struct finder *finder); // it may be used again
#define auto_finder __attribute__((cleanup(finder_close))) struct finder
