// Connections that were refused while their client was still sending. Private to net/.
#pragma once

#include "base/list.h"

// Reads and drops what a refused client is still sending. Closing at once would reset the
// connection, and the client would lose our answer.
void linger_start(struct list *lingering, int fd);
void linger_stop_all(struct list *lingering);
