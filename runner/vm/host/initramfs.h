// The archive that a guest boots from: the runner, the kernel's modules, and the guest's settings.
#pragma once

// Writes it to the descriptor. The settings come from the options, and from this container's
// variables, name and mounts. Returns -1 and sets errno on failure.
int initramfs_write(int fd);
