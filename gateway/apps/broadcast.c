#include "gateway/apps/broadcast.h"

struct broadcast {
    struct op op;
    struct peer_request request;
    struct error absent; // of kind ERR_NONE when gathering
    json_object *gathered;
    struct op *round;
};

static void broadcast_free(struct op *op) {
    struct broadcast *broadcast = CONTAINER_OF(op, struct broadcast, op);
    op_cancel(&broadcast->round);
    json_object_put(broadcast->gathered);
    free(broadcast);
}

static void finish(struct broadcast *broadcast, json_object *result, const struct error *err) {
    op_end(&broadcast->op);
    broadcast->request.done(broadcast->request.owner, result, err);
    op_free(&broadcast->op);
}

static void on_all_answered(void *owner, const struct error *unused) {
    struct broadcast *broadcast = owner;
    json_object *missing = json_at(json_get(broadcast->gathered, "unreachable"), 0);
    struct error err = broadcast->absent;
    if (err.kind && missing)
        error_format(&err, ERR_UNAVAILABLE,
                     "no reachable node has it, and node %s gives: %s. Try again later",
                     json_get_text(missing, "node"), json_get_text(missing, "error"));
    finish(broadcast, err.kind ? NULL : broadcast->gathered, err.kind ? &err : NULL);
}

static void on_answer(void *owner, const char *name, const char *address, json_object *result,
                      const struct error *err) {
    struct broadcast *broadcast = owner;
    bool lacks_it = err && (err->kind == ERR_NOT_FOUND || err->kind == ERR_UNAUTHORIZED);
    if (broadcast->absent.kind && !lacks_it && (!err || err->kind != ERR_UNAVAILABLE))
        finish(broadcast, result, err);
    else if (!err)
        json_push(json_get(broadcast->gathered, "answers"), json_object_get(result));
    else if (!lacks_it)
        peers_add_unreachable(json_get(broadcast->gathered, "unreachable"), name, address,
                              err->text);
}

void broadcast_find(struct peers *peers, struct op **slot, const struct caller *caller,
                    struct peer_request request, const struct error *absent) {
    static struct peers nobody;
    struct broadcast *broadcast = xalloc(sizeof *broadcast);
    *broadcast =
        (struct broadcast){ .request = request, .absent = *absent, .gathered = json_new_object() };
    op_begin(&broadcast->op, slot, broadcast_free);
    json_set_array(broadcast->gathered, "answers");
    json_object *unreachable = json_set_array(broadcast->gathered, "unreachable");
    request.secret = caller->secret;
    request.owner = broadcast;
    peers = caller->sees_peers ? peers : &nobody;
    list_each (struct peer, peer, &peers->all)
        if (peer->last_error && !peer->is_self)
            peers_add_unreachable(unreachable, peer_name(peer), peer->address, peer->last_error);
    peers_ask(peers, &broadcast->round,
              &(struct peer_round){ request, .each = on_answer, .done = on_all_answered });
}

void broadcast_gather(struct peers *peers, struct op **slot, const struct caller *caller,
                      struct peer_request request) {
    broadcast_find(peers, slot, caller, request, &(struct error){ ERR_NONE });
}
