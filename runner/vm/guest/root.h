// A guest's files: the image under a throwaway disk, with the app's mounts in their places.
#pragma once

#include "common/wire/frame.h"

// Makes that the process's root, with all but /proc, which belongs to a PID namespace.
void root_enter(struct wire_view settings);
