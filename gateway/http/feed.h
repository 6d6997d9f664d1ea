// The activity as an event stream. It reads the database from a cursor, and only as fast as its
// client does, so it has no queue and no gap. Each peer has a cursor of its own, and is polled.
#pragma once

#include "gateway/http/exchange.h"

bool feed_is_asked_for(const struct exchange *exchange);
void feed_start(struct exchange *exchange); // takes it
