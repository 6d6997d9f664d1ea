// Reads and replaces the files of a compose project. A file is a PATH, and a ROOT below which no
// link is followed.
#pragma once

#include "common/wire/problem.h"

// Gives its DATA, unless it has more than MAX.
int project_files_read(struct wire_view request, struct wire_out *reply, struct problem *problem);

// Each ITEM is a file, which gets its DATA if it has its OLD_DATA. One that has the DATA already is
// left alone, so the request can be repeated. It changes all of them, or none.
int project_files_rewrite(struct wire_view request, struct problem *problem);
