// Files that the build puts inside the program.
#pragma once

#include <stddef.h>

extern const char embedded_runner[], embedded_toolbox[], embedded_vm[], embedded_compose[];
extern const unsigned embedded_runner_size, embedded_toolbox_size, embedded_vm_size,
    embedded_compose_size;
