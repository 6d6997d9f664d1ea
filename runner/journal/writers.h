// Other processes that have a file open for writing.
#pragma once

#include "common/files/place.h"

// Whether any process of the host has this regular file open for writing. Where the kernel will not
// tell, as on NFS, only one that has locked it counts. The caller blocks or ignores SIGIO.
bool writers_have(const struct place *file);

// Opens, for reading, a removed file that a process in sight still has open. It was on the file
// system of this folder. Gives -1 if there is none.
int writers_open_removed(int folder, uint64_t inode);
