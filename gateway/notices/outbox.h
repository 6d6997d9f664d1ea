// Notices on their way to the webhook. They are sent one at a time, and wait in the state database
// until they are delivered, so one may arrive twice after a crash.
#pragma once

#include "common/budget.h"
#include "gateway/notices/format.h"
#include "gateway/store/store.h"
#include "net/transfer.h"

// What --notify-on lists, as bits.
enum topic { TOPIC_APPROVALS = 1, TOPIC_TROUBLE = 2, TOPIC_ROLLBACKS = 4 };

struct outbox_options {
    char *url; // NULL if there is no webhook
    int format, topics;
};

struct outbox {
    struct store *store;
    enum format format;
    int topics;
    char *base, *target, *proxy;
    struct endpoint endpoint;
    struct list notices; // the first is being sent
    struct budget budget;
    struct op *step;
    int failures; // in a row
};

// It reads the store, before that has other work. Close it either way.
int outbox_open(struct outbox *outbox, struct store *store, const struct outbox_options *options,
                struct error *err);
void outbox_close(struct outbox *outbox);

bool outbox_wants(const struct outbox *outbox, enum topic topic);
// `share` names whose it is, such as a key or an app. It is given up at `expires`, or if that is 0,
// after a day.
void outbox_add(struct outbox *outbox, const char *share, int64_t expires, json_object *notice);
