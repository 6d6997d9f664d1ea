// A guest's network. QEMU makes each of its connections anew from the app's network, and this
// makes the app's loopback addresses lead there too.
#pragma once

#include "common/wire/frame.h"

// Needs /proc and the root cgroup.
void guest_network_configure(struct wire_view settings);
