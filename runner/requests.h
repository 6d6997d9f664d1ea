// Hands each frame from a gateway to the module that serves it.
#pragma once

#include "runner/core/reply.h"

void requests_open(enum wire_gap gap); // why commands cannot be recorded, for the greeting
void requests_greet(struct backlog *outbox);
void requests_handle(struct sender sender, const struct wire_frame *frame);

// Forgets everything that refers to a link, which is about to be freed.
int requests_find_stdin(const struct backlog *outbox, const struct wire_frame *frame);
void requests_drop_link(struct backlog *outbox);

int64_t requests_last_ms(void);
