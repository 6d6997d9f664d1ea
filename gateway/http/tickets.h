// A browser can put no header on a WebSocket, and a key must not be in a URL. So it trades its key
// for a ticket, which opens one stream, from the same origin, within half a minute.
#pragma once

#include "gateway/http/route.h"

extern const struct route route_tickets;

// Gives the caller the key that the ticket was made for.
int tickets_redeem(struct server *server, const char *secret, const char *origin,
                   struct caller *caller, struct error *err);
void tickets_close(struct server *server);
