// The other gateways: who they are, and whether they answer. A gateway has no key of its own.
// It asks with its caller's, and so remembers listings by key.
#pragma once

#include "gateway/apps/match.h"
#include "net/request.h"
#include "net/transfer.h"

struct peers {
    struct list all, names; // names: those of dns://
    const char *ca_file;
    char instance[17]; // by which we know ourselves among the addresses
    struct op *tick;
};

struct peer {
    struct node node;
    struct peers *peers;
    char *address; // identifies it; a URL for people
    char *url, *connect_to;
    struct endpoint endpoint;
    char *node_name;  // NULL until it has said
    char *last_error; // NULL while it is taken to be reachable
    bool has_answered, is_self;
    const void *from_name; // the dns:// name that gave it, or NULL
    double resolved_at, failed_at, probed_at;
    json_object *listings; // by key digest: { at, apps, error }
    struct op *probe;
};

int peers_open(struct peers *peers, const struct strings *settings, bool use_tls,
               const char *ca_file, struct error *err);
void peers_close(struct peers *peers);

// Peers come and go, so one is lent only until the loop's next turn; keep its address instead.
struct peer *peers_find(const struct peers *peers, const char *address);
const char *peer_name(const struct peer *peer);

// Records how a request to it ended. One that is unreachable is tried again in the background.
void peers_note_reply(struct peers *peers, const char *address, const struct transfer_reply *reply,
                      const struct error *err);

// Asks whether it is there, at most once a second.
void peer_probe(struct peer *peer);

// Adds the headers by which another gateway learns who we are.
void peers_introduce(const struct peers *peers, const char *node, struct http_request *request);

// Gives an array of { node, address, error } for each peer whose apps cannot be known just now.
json_object *peers_unreachable(const struct peers *peers, const struct key *key);

void peers_add_unreachable(json_object *list, const char *node, const char *address,
                           const char *error);
