// A request to a route that takes and gives JSON. By the time of the route's `answer`, the key's
// scope and the arguments are checked, and it is the key's turn.
#pragma once

#include "gateway/apps/broadcast.h"
#include "gateway/http/route.h"

struct exchange {
    struct server *server;
    const struct services *services;
    const struct route *route;
    struct http_request *request;
    struct caller caller;
    char *id;               // from the path, or NULL
    json_object *arguments; // checked
    json_object *result;    // for the route to fill
    json_object *notes;     // and for it to keep things in
    struct op *step;        // the route's own; cancelled if the client leaves

    struct op *turn;
    struct claim claim;
    void (*then)(struct exchange *exchange, json_object *answers);
};

// Takes `id`.
void exchange_start(const struct incoming *incoming, const struct route *route, char *id);

// Answers with the error, or else with its result, and frees it.
op_done exchange_end;
// If there is an error, does that and returns true.
bool exchange_failed(struct exchange *exchange, const struct error *err);
// For a route that has answered the request itself, or has passed it on.
void exchange_free(void *exchange);

// Brings the caller's key up to date. Fails if that may no longer use the route.
int exchange_check_key(struct exchange *exchange, struct error *err);

// Records something that the key has done. `app` may be NULL.
void exchange_audit(const struct exchange *exchange, const char *what, const char *app,
                    json_object *details);

// Sends the same request to every peer, and goes on with their answers. Those that give none go in
// the result's `unreachable`.
void exchange_gather(struct exchange *exchange,
                     void (*then)(struct exchange *exchange, json_object *answers));
// Lets the peer that has the thing answer; `absent` is the refusal if none has.
void exchange_pass_on(struct exchange *exchange, const struct error *absent);

// Adds the items of each answer's list of this name to the result's, but for those whose `id` it
// has.
json_object *exchange_merge(struct exchange *exchange, json_object *answers, const char *list);

// The request's target with these arguments as its query. The caller frees it.
char *exchange_target(const char *path, json_object *arguments);
