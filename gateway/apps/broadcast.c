#include "gateway/apps/broadcast.h"

#include "base/timer.h"

struct broadcast {
    struct op op;
    struct peer_request request;
    struct error absent; // of kind ERR_NONE when gathering
    json_object *gathered;
    struct list questions;
    struct op *nobody;
};

struct question {
    struct node node;
    struct broadcast *broadcast;
    char *address, *node_name;
    struct op *asking;
};

static void question_free(struct question *question) {
    list_remove(&question->node);
    op_cancel(&question->asking);
    free(question->address);
    free(question->node_name);
    free(question);
}

static void broadcast_free(struct op *op) {
    struct broadcast *broadcast = CONTAINER_OF(op, struct broadcast, op);
    op_cancel(&broadcast->nobody);
    list_each (struct question, question, &broadcast->questions)
        question_free(question);
    json_object_put(broadcast->gathered);
    free(broadcast);
}

static void finish(struct broadcast *broadcast, json_object *result, const struct error *err) {
    op_end(&broadcast->op);
    broadcast->request.done(broadcast->request.owner, result, err);
    op_free(&broadcast->op);
}

static void on_all_answered(void *owner) {
    struct broadcast *broadcast = owner;
    json_object *missing = json_at(json_get(broadcast->gathered, "unreachable"), 0);
    struct error err = broadcast->absent;
    if (err.kind && missing)
        error_format(&err, ERR_UNAVAILABLE,
                     "no reachable node has it, and node %s gives: %s. Try again later",
                     json_get_text(missing, "node"), json_get_text(missing, "error"));
    finish(broadcast, err.kind ? NULL : broadcast->gathered, err.kind ? &err : NULL);
}

static void on_answer(void *owner, json_object *result, const struct error *err) {
    struct question *question = owner;
    struct broadcast *broadcast = question->broadcast;
    bool lacks_it = err && (err->kind == ERR_NOT_FOUND || err->kind == ERR_UNAUTHORIZED);
    if (broadcast->absent.kind && !lacks_it && (!err || err->kind != ERR_UNAVAILABLE)) {
        finish(broadcast, result, err);
        return;
    }
    if (!err) {
        json_push(json_get(broadcast->gathered, "answers"), json_object_get(result));
    } else if (!lacks_it) {
        peers_add_unreachable(json_get(broadcast->gathered, "unreachable"), question->node_name,
                              question->address, err->text);
    }
    question_free(question);
    if (!broadcast->questions.count)
        on_all_answered(broadcast);
}

static void ask(struct broadcast *broadcast, const struct peer *peer, struct peer_request request) {
    struct question *question = xalloc(sizeof *question);
    *question = (struct question){ .broadcast = broadcast,
                                   .address = xstrdup(peer->address),
                                   .node_name = xstrdup(peer_name(peer)) };
    list_append(&broadcast->questions, &question->node);
    request.done = on_answer;
    request.owner = question;
    peer_ask(peer, &question->asking, &request);
}

void broadcast_find(struct peers *peers, struct op **slot, const struct caller *caller,
                    struct peer_request request, const struct error *absent) {
    struct broadcast *broadcast = xalloc(sizeof *broadcast);
    *broadcast =
        (struct broadcast){ .request = request, .absent = *absent, .gathered = json_new_object() };
    op_begin(&broadcast->op, slot, broadcast_free);
    json_set_array(broadcast->gathered, "answers");
    json_object *unreachable = json_set_array(broadcast->gathered, "unreachable");
    request.secret = caller->secret;
    list_each (struct peer, peer, &peers->all) {
        if (!caller->sees_peers || peer->is_self)
            continue;
        if (peer->last_error)
            peers_add_unreachable(unreachable, peer_name(peer), peer->address, peer->last_error);
        else
            ask(broadcast, peer, request);
    }
    if (!broadcast->questions.count)
        timer_start(&broadcast->nobody, 0, on_all_answered, broadcast);
}

void broadcast_gather(struct peers *peers, struct op **slot, const struct caller *caller,
                      struct peer_request request) {
    broadcast_find(peers, slot, caller, request, &(struct error){ ERR_NONE });
}
