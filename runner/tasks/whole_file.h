// Reads all of a file that is to be edited or converted.
#pragma once

#include "common/files/wide.h"

// With an encoding, which may be NULL, it gives the file's text in UTF-8.
int whole_file_read(const struct place *place, const struct wide *wide, struct wire_out *out,
                    struct problem *problem);
