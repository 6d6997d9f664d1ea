// What a machine's host sets up, and its guest expects. Both are always the same build.
#pragma once

#define VM_GUEST_COMMAND "boot"
#define VM_SHARED_TAG "shared"

// In the image, and in the initramfs.
#define VM_PATH_MODULES "/vm/modules"

// In the initramfs, as fields: UID, GID, each GROUP, NO_NEW_PRIVILEGES, MAX processes, TIMEOUT_MS
// of idleness, HOST, each ENV, ADDRESS if it has a network, an ITEM (PATH, DATA) for each file to
// write, and a DISK (PATH, MODE of W_OK or 0) for each mount.
#define VM_PATH_SETTINGS "/vm/settings"

// QEMU's usual 10.0.2.0/24 is also one of Swarm's first networks. This one is reserved for
// translation within a host (RFC 7335), so it hides none of the app's neighbours.
#define VM_NETWORK "192.0.0.0/29"
#define VM_NETMASK "255.255.255.248"
#define VM_ADDRESS_HOST "192.0.0.2" // the router, and the app's 127.0.0.1
#define VM_ADDRESS_DNS "192.0.0.3"
#define VM_ADDRESS_GUEST "192.0.0.4"
