#include "gateway/apps/peers.h"

#include <string.h>

#include "base/log.h"
#include "base/timer.h"
#include "gateway/api/routes.h"
#include "gateway/auth/caller.h"
#include "net/dns.h"
#include "net/url.h"

// Swarm drops a node that is cut off from its DNS, and it must still be named as unreachable.
static const double TICK = 2, REMEMBERED_FOR = 600;
enum { MAX_PEERS = 256 };

struct name {
    struct node node;
    struct peers *peers;
    char *host, *url;
    int port;
    struct op *lookup;
    double resolved_at;
};

struct peer *peers_find(const struct peers *peers, const char *address) {
    list_each (struct peer, peer, &peers->all)
        if (text_is(peer->address, address))
            return peer;
    return NULL;
}

const char *peer_name(const struct peer *peer) {
    return peer->node_name ? peer->node_name : peer->address;
}

static struct peer *add_peer(struct peers *peers, const char *address, const char *url,
                             const char *connect_to) {
    struct peer *peer = peers_find(peers, address);
    if (peer || peers->all.count >= MAX_PEERS)
        return peer;
    peer = xalloc(sizeof *peer);
    *peer = (struct peer){ .peers = peers,
                           .address = xstrdup(address),
                           .url = xstrdup(url),
                           .connect_to = xstrdup(connect_to),
                           .listings = json_new_object() };
    peer->endpoint = (struct endpoint){ .url = peer->url,
                                        .connect_to = peer->connect_to,
                                        .ca_file = peers->ca_file };
    list_append(&peers->all, &peer->node);
    return peer;
}

static void peer_free(struct peer *peer) {
    list_remove(&peer->node);
    op_cancel(&peer->probe);
    json_object_put(peer->listings);
    free(peer->address);
    free(peer->url);
    free(peer->connect_to);
    free(peer->node_name);
    free(peer->last_error);
    free(peer);
}

void peers_introduce(const struct peers *peers, const char *node, struct http_request *request) {
    http_add_header(request, "Sidebox-Instance", peers->instance);
    if (*node)
        http_add_header(request, "Sidebox-Node", node);
}

void peers_note_reply(struct peers *peers, const char *address, const struct transfer_reply *reply,
                      const struct error *err) {
    struct peer *peer = peers_find(peers, address);
    if (!peer || (err && err->kind != ERR_DISCONNECTED))
        return;
    if (err && !peer->last_error)
        log_warn("peer unreachable", "node", peer_name(peer), "address", address, "error",
                 err->text);
    else if (!err && peer->last_error)
        log_info("peer reachable", "node", peer_name(peer), "address", address);
    peer->failed_at = peer->last_error ? peer->failed_at : timer_now();
    xreplace(&peer->last_error, err ? xstrdup(err->text) : NULL);
    if (err)
        return;
    const char *node = transfer_header(reply, "Sidebox-Node");
    peer->has_answered = true;
    peer->is_self = text_is(transfer_header(reply, "Sidebox-Instance"), peers->instance);
    if (node)
        xreplace(&peer->node_name, xstrndup(node, 200));
}

static void on_probed(void *owner, const struct transfer_reply *reply, const struct error *err) {
    struct peer *peer = owner;
    peers_note_reply(peer->peers, peer->address, reply, err);
}

void peer_probe(struct peer *peer) {
    if (peer->probe || timer_now() - peer->probed_at < 1)
        return;
    peer->probed_at = timer_now();
    transfer_start(&peer->probe,
                   &(struct transfer_request){ .endpoint = &peer->endpoint,
                                               .method = "GET",
                                               .path = "/healthz",
                                               .headers = WORDS(HEADER_FORWARDED ": 1"),
                                               .timeout = 1.5,
                                               .limit = 65536,
                                               .done = on_probed,
                                               .owner = peer });
}

static void probe(struct peer *peer) {
    if (peer->last_error || !peer->has_answered)
        peer_probe(peer);
}

// A gateway that is replaced comes back under a new address, with the same node.
static bool has_successor(const struct peer *old) {
    list_each (struct peer, peer, &old->peers->all)
        if (!peer->last_error && peer->resolved_at > old->resolved_at &&
            text_is(peer->node_name, old->node_name))
            return true;
    return false;
}

static void forget_departed(const struct name *name) {
    list_each (struct peer, peer, &name->peers->all) {
        if (peer->from_name != name || peer->resolved_at >= name->resolved_at)
            continue;
        if (!peer->has_answered || has_successor(peer) ||
            (peer->last_error && timer_now() - peer->resolved_at > REMEMBERED_FOR))
            peer_free(peer);
    }
}

static void on_resolved(void *owner, const struct strings *addresses) {
    struct name *name = owner;
    if (!addresses->count)
        return;
    name->resolved_at = timer_now();
    for (size_t i = 0; i < addresses->count; i++) {
        const char *number = addresses->items[i];
        auto_free char *host = url_join_host(number, URL_NO_PORT);
        auto_free char *address = url_join_host(number, name->port);
        // The URL keeps the name, which is what a certificate is checked against.
        auto_free char *connect_to = xformat("::%s:", host);
        struct peer *peer = add_peer(name->peers, address, name->url, connect_to);
        if (peer) {
            peer->from_name = name;
            peer->resolved_at = name->resolved_at;
            probe(peer);
        }
    }
    forget_departed(name);
}

static void tick(void *owner) {
    struct peers *peers = owner;
    list_each (struct name, name, &peers->names)
        if (!name->lookup)
            dns_start(&name->lookup, name->host, on_resolved, name);
    list_each (struct peer, peer, &peers->all)
        probe(peer);
    timer_start(&peers->tick, TICK, tick, peers);
}

static void add_name(struct peers *peers, const struct url *url, bool use_tls) {
    auto_free char *authority = url_authority(url);
    struct name *name = xalloc(sizeof *name);
    *name = (struct name){ .peers = peers,
                           .host = xstrdup(url->host),
                           .port = url->port,
                           .url = xformat("%s://%s", use_tls ? "https" : "http", authority) };
    list_append(&peers->names, &name->node);
}

static int add_setting(struct peers *peers, const char *text, bool use_tls, struct error *err) {
    auto_url url = { 0 };
    bool is_plain = url_parse(text, NULL, &url) && !url.has_user && !url.has_query;
    if (is_plain && text_is(url.scheme, "dns") && url.port != URL_NO_PORT) {
        add_name(peers, &url, use_tls);
        return 0;
    }
    if (!is_plain || !text_is_one_of(url.scheme, WORDS("http", "https")))
        return error_set(err, ERR_INVALID,
                         "--peers: write each like https://host:7420 or dns://tasks.gateway:7420");
    auto_free char *base = url_base(&url);
    return add_peer(peers, base, base, NULL)
               ? 0
               : error_set(err, ERR_INVALID, "--peers: at most %d", MAX_PEERS);
}

int peers_open(struct peers *peers, const struct strings *settings, bool use_tls,
               const char *ca_file, struct error *err) {
    peers->ca_file = ca_file;
    crypto_random_hex(peers->instance, sizeof peers->instance);
    for (size_t i = 0; i < settings->count; i++)
        if (add_setting(peers, settings->items[i], use_tls, err) < 0)
            return -1;
    if (settings->count)
        timer_start(&peers->tick, 0, tick, peers);
    return 0;
}

void peers_close(struct peers *peers) {
    op_cancel(&peers->tick);
    list_each (struct peer, peer, &peers->all)
        peer_free(peer);
    list_each (struct name, name, &peers->names) {
        list_remove(&name->node);
        op_cancel(&name->lookup);
        free(name->host);
        free(name->url);
        free(name);
    }
}

void peers_add_unreachable(json_object *list, const char *node, const char *address,
                           const char *error) {
    json_object *item = json_push_object(list);
    json_set_text(item, "node", node);
    json_set_text(item, "address", address);
    json_set_text(item, "error", error);
}

json_object *peers_unreachable(const struct peers *peers, const struct key *key) {
    json_object *list = json_new_array();
    list_each (struct peer, peer, &peers->all) {
        const char *error = peer->last_error
                                ? peer->last_error
                                : json_get_text(json_get(peer->listings, key->digest.hex), "error");
        if (error && !peer->is_self)
            peers_add_unreachable(list, peer_name(peer), peer->address, error);
    }
    list_each (struct name, name, &peers->names)
        if (name->resolved_at <= 0)
            peers_add_unreachable(list, name->host, name->url, "the name has not been resolved");
    return list;
}
