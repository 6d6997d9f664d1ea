#include "gateway/http/tickets.h"

#include <string.h>

#include "base/timer.h"
#include "gateway/http/exchange.h"

enum { LIFETIME = 30, TICKETS_PER_KEY = 16 };

struct ticket {
    struct node node;
    struct digest digest;
    struct caller caller;
    char *origin;
    struct op *expiry;
};

static void ticket_free(void *owner) {
    struct ticket *ticket = owner;
    list_remove(&ticket->node);
    op_cancel(&ticket->expiry);
    caller_free(&ticket->caller);
    free(ticket->origin);
    free(ticket);
}

// The newest are first in the list.
static void drop_surplus(struct list *tickets, const struct key *key) {
    size_t count = 0;
    list_each (struct ticket, ticket, tickets)
        if (crypto_same_digest(&ticket->caller.key->digest, &key->digest) &&
            ++count > TICKETS_PER_KEY)
            ticket_free(ticket);
}

static void make_ticket(struct exchange *exchange) {
    struct list *tickets = &exchange->server->tickets;
    const char *origin = http_header(exchange->request, "Origin");
    struct ticket *ticket = xalloc(sizeof *ticket);
    char secret[65];
    crypto_random_hex(secret, sizeof secret);
    *ticket = (struct ticket){ .digest = crypto_sha256(secret, strlen(secret)),
                               .origin = xstrdup(origin ? origin : "") };
    caller_copy(&ticket->caller, &exchange->caller);
    timer_start(&ticket->expiry, LIFETIME, ticket_free, ticket);
    list_insert(tickets, &ticket->node, tickets->first);
    drop_surplus(tickets, exchange->caller.key);
    json_set_text(exchange->result, "ticket", secret);
    exchange_end(exchange, NULL);
}

const struct route route_tickets = {
    "POST",
    "/v1/tickets",
    .answer = make_ticket,
    .name = "make_ticket",
    .scope = SCOPE_WRITE,
    .summary = "A ticket, which as ?ticket= opens one WebSocket in place of the key, within 30 s",
    .shape = "ticket",
};

int tickets_redeem(struct server *server, const char *secret, const char *origin,
                   struct caller *caller, struct error *err) {
    struct digest digest = crypto_sha256(secret, strlen(secret));
    list_each (struct ticket, ticket, &server->tickets) {
        if (!crypto_same_digest(&ticket->digest, &digest))
            continue;
        struct key *key = text_is(origin ? origin : "", ticket->origin)
                              ? keyring_current(server->dispatcher->keyring, ticket->caller.key)
                              : NULL;
        caller->key = key ? key_keep(key) : NULL;
        caller->secret = TAKE(ticket->caller.secret);
        ticket_free(ticket);
    }
    return caller->key ? 0
                       : error_set(err, ERR_UNAUTHORIZED,
                                   "the ticket is used, too old, or another origin's, or its key "
                                   "was revoked; POST /v1/tickets makes one");
}

void tickets_close(struct server *server) {
    list_each (struct ticket, ticket, &server->tickets)
        ticket_free(ticket);
}
