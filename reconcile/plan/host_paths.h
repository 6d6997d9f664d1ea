// The paths of the host that give control of it, and so are never shared. Pure.
#pragma once

#include <stdbool.h>

// Whether the name is that of a container runtime's socket.
bool host_path_is_socket(const char *path);

// For the clean source of a bind. The last two may be NULL.
bool host_path_gives_control(const char *source, const char *data_root, const char *engine_socket);

// Docker Desktop gives a bind's source as the hash of the path that was asked for.
bool host_path_is_opaque(const char *source);

// Gives a bind's source as a clean absolute path, which the caller frees; or NULL if it is none.
// Docker Desktop reports one of Windows as it was typed, such as C:\Users\me.
char *host_path_read(const char *source);

// If a create failed because this source cannot be bound, lends the reason in our words.
const char *host_path_find_complaint(const char *source, const char *complaint);
