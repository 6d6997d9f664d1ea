// The paths of the host that give control of it, and so are never shared. Pure.
#pragma once

#include <stdbool.h>

// Whether the name is that of a container runtime's socket.
bool host_path_is_socket(const char *path);

// For the clean source of a bind. The last two may be NULL.
bool host_path_gives_control(const char *source, const char *data_root, const char *engine_socket);

// Docker Desktop gives a bind's source as the hash of the path that was asked for.
bool host_path_is_opaque(const char *source);
