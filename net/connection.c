#include "net/connection.h"

#include <microhttpd.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/text.h"
#include "base/timer.h"

static void on_due(void *all) {
    connections_run(all);
}

void connections_run(struct connections *all) {
    all->is_running = true;
    all->has_work = false;
    MHD_run(all->daemon);
    all->is_running = false;
    MHD_UNSIGNED_LONG_LONG milliseconds;
    if (all->has_work)
        timer_start(&all->next_run, 0, on_due, all);
    else if (MHD_get_timeout(all->daemon, &milliseconds) == MHD_YES)
        timer_start(&all->next_run, (double)milliseconds / 1000, on_due, all);
    else
        op_cancel(&all->next_run);
}

void connections_wake(struct connections *all) {
    if (!all->is_running && !all->has_work)
        timer_start(&all->next_run, 0, on_due, all);
    all->has_work = true;
}

void connection_close(struct connection *connection) {
    shutdown(connection->fd, SHUT_RDWR);
    claim_release(&connection->place);
    list_remove(&connection->node);
}

bool connection_assign(struct connection *connection, const char *key) {
    struct connections *all = connection->all;
    list_remove(&connection->node);
    claim_release(&connection->place);
    list_each (struct connection, other, &all->open) {
        if (budget_has_room(&all->places, key, 1))
            break;
        if (!other->request && text_is(other->key, key))
            connection_close(other);
    }
    bool has_room = budget_has_room(&all->places, key, 1);
    snprintf(connection->key, sizeof connection->key, "%s", key);
    budget_charge(&all->places, key, &connection->place, 1);
    list_append(&all->open, &connection->node);
    return has_room;
}

// The library's own timeout measures silence, which a client that trickles bytes never shows.
static void on_too_slow(void *owner) {
    connection_close(owner);
}

void connection_allow(struct connection *connection, double seconds) {
    if (seconds > 0)
        timer_start(&connection->deadline, seconds, on_too_slow, connection);
    else
        op_cancel(&connection->deadline);
}
