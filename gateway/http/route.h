// What a route declares. Routing, and its part of the OpenAPI document, come from this.
#pragma once

#include "gateway/http/server.h"

struct exchange;

struct route {
    const char *method;
    const char *path; // {id} stands for one segment, and a final slash for any rest
    const char *via;  // for the audit; NULL for "rest"

    // One that reads its request itself.
    void (*serve)(const struct incoming *incoming);
    const struct tool *tool; // if it streams

    // Or one that takes and gives JSON: see exchange.h.
    void (*answer)(struct exchange *exchange);
    const char *name, *summary;
    enum scope scope;
    const struct argument *const *arguments; // of the query, or of a POST's body; may be NULL
    const char *shape;      // as a tool's; NULL if `media_type` is all that it gives
    const char *media_type; // optional: what it gives besides JSON
};

#define UNREACHABLE_SHAPE " unreachable[]{node address error}"
