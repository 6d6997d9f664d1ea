#include "gateway/store/store.h"

#include <ev.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/alloc.h"
#include "base/list.h"
#include "base/log.h"
#include "gateway/store/database.h"

enum { BULK_EVERY = 32 };

struct store {
    struct database *database;
    json_object *state; // the rows of that table
    pthread_t thread;
    ev_async has_finished;
    pthread_mutex_t mutex; // guards the rest
    pthread_cond_t has_work;
    struct list waiting, waiting_bulk, finished;
    bool is_closing;
};

// The loop makes and frees it. In between, the thread alone touches its last three fields.
struct query {
    struct op op;
    struct node node;
    store_done *done;
    void *owner;
    atomic_bool is_cancelled;
    struct transaction *transaction;
    json_object *rows;
    struct error err;
};

static void query_free(struct query *query) {
    transaction_free(query->transaction);
    json_object_put(query->rows);
    free(query);
}

static struct query *take_first(struct list *list) {
    struct query *query = list_first(list, struct query);
    if (query)
        list_remove(&query->node);
    return query;
}

static void *work(void *owner) {
    struct store *store = owner;
    pthread_mutex_lock(&store->mutex);
    for (unsigned turn = 1; store->waiting.count || store->waiting_bulk.count || !store->is_closing;
         turn++) {
        bool is_bulks_turn =
            store->waiting_bulk.count && (!store->waiting.count || turn % BULK_EVERY == 0);
        struct query *query = take_first(is_bulks_turn ? &store->waiting_bulk : &store->waiting);
        if (!query) {
            pthread_cond_wait(&store->has_work, &store->mutex);
            continue;
        }
        pthread_mutex_unlock(&store->mutex);
        if (!query->is_cancelled)
            query->rows = database_run(store->database, query->transaction, &query->err);
        pthread_mutex_lock(&store->mutex);
        list_append(&store->finished, &query->node);
        ev_async_send(EV_DEFAULT, &store->has_finished);
    }
    pthread_mutex_unlock(&store->mutex);
    return NULL;
}

static void on_finished(struct ev_loop *loop, ev_async *watcher, int events) {
    struct store *store = CONTAINER_OF(watcher, struct store, has_finished);
    struct list finished = { 0 };
    pthread_mutex_lock(&store->mutex);
    list_move_all(&store->finished, &finished);
    pthread_mutex_unlock(&store->mutex);
    for (struct query *query; (query = take_first(&finished)); query_free(query)) {
        if (query->err.kind)
            log_warn("the state database failed", "error", query->err.text);
        if (query->is_cancelled || !query->done)
            continue;
        op_end(&query->op);
        query->done(query->owner, query->rows, query->err.kind ? &query->err : NULL);
    }
}

struct store *store_open(const char *folder, struct error *err) {
    struct database *database = database_open(folder, err);
    if (!database)
        return NULL;
    struct transaction *query = NULL;
    transaction_add(&query, "SELECT id, secret FROM state", NULL);
    json_object *state = database_run(database, query, err);
    transaction_free(query);
    if (!state) {
        database_close(database);
        return NULL;
    }
    struct store *store = xalloc(sizeof *store);
    *store = (struct store){ database, state, .mutex = PTHREAD_MUTEX_INITIALIZER,
                             .has_work = PTHREAD_COND_INITIALIZER };
    ev_async_init(&store->has_finished, on_finished);
    ev_async_start(EV_DEFAULT, &store->has_finished);
    // Signals are the loop's.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&store->thread, NULL, work, store) != 0)
        must(NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return store;
}

void store_close(struct store *store) {
    if (!store)
        return;
    pthread_mutex_lock(&store->mutex);
    store->is_closing = true;
    pthread_cond_signal(&store->has_work);
    pthread_mutex_unlock(&store->mutex);
    pthread_join(store->thread, NULL);
    ev_async_stop(EV_DEFAULT, &store->has_finished);
    for (struct query *query; (query = take_first(&store->finished));)
        query_free(query);
    database_close(store->database);
    json_object_put(store->state);
    free(store);
}

const char *store_id(const struct store *store) {
    return json_get_text_or(json_at(store->state, 0), "id", "");
}

const char *store_secret(const struct store *store) {
    return json_get_text_or(json_at(store->state, 0), "secret", "");
}

static void query_cancel(struct op *op) {
    CONTAINER_OF(op, struct query, op)->is_cancelled = true;
}

void store_run(struct store *store, struct op **slot, struct transaction *transaction,
               store_done *done, void *owner) {
    struct query *query = xalloc(sizeof *query);
    *query =
        (struct query){ .done = slot ? done : NULL, .owner = owner, .transaction = transaction };
    if (slot)
        op_begin(&query->op, slot, query_cancel);
    pthread_mutex_lock(&store->mutex);
    list_append(transaction && transaction->is_bulk ? &store->waiting_bulk : &store->waiting,
                &query->node);
    pthread_cond_signal(&store->has_work);
    pthread_mutex_unlock(&store->mutex);
}

json_object *store_read_first(struct store *store, struct transaction *transaction,
                              struct error *err) {
    pthread_mutex_lock(&store->mutex);
    json_object *rows = database_run(store->database, transaction, err);
    pthread_mutex_unlock(&store->mutex);
    transaction_free(transaction);
    return rows;
}

void store_ask(struct store *store, struct op **slot, const char *sql, const struct value *values,
               store_done *done, void *owner) {
    struct transaction *transaction = NULL;
    transaction_add(&transaction, sql, values);
    store_run(store, slot, transaction, done, owner);
}

struct wire_view store_bytes(json_object *row, const char *column) {
    json_object *value = json_get(row, column);
    return json_is_string(value) ? (struct wire_view){ json_object_get_string(value),
                                                       (size_t)json_object_get_string_len(value) }
                                 : (struct wire_view){ 0 };
}
