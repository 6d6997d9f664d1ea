// A file's extended attributes, which include its access list and its capabilities. They are held
// as a NAME and a DATA for each, sorted by name.
#pragma once

#include "common/files/place.h"

// Both return -1 and set errno on failure. A link, or a file system that has none, gives none.
int attributes_read(const struct place *place, struct wire_out *attributes);
// Gives the file exactly these. Call it after a change of owner, which drops capabilities.
int attributes_write(const struct place *place, struct wire_view attributes);
