// Keeps every call in the state database, for people to watch. It subscribes to the audit, and
// merges the lines of one call into one item. Items are written in batches, so a call never waits.
#pragma once

#include "gateway/auth/audit.h"
#include "gateway/store/store.h"

struct activity {
    // Set by the owner.
    struct store *store;
    double keep;
    int64_t keep_size;

    struct audit_subscriber subscriber;
    json_object *batch;          // by call: { key_digest, is_poll, item }
    struct transaction *casts;   // the batch's lines of terminals
    json_object *held;           // by key digest: its bytes in the batch
    size_t batch_size, unpruned; // bytes in the batch, and written since room was last made
    struct op *due, *writing, *ageing, *recovering;
    struct list followers; // waiters, woken when a batch is stored
    bool has_dropped;
};

void activity_open(struct activity *activity, struct audit *audit);
void activity_close(struct activity *activity); // writes what is left

// Sends the batch to the store now, so that a later query sees it.
void activity_flush(struct activity *activity);

// Sets fields of a call, with no line in the audit.
void activity_amend(struct activity *activity, const char *call, const char *key_digest,
                    json_object *fields);

// Adds lines to the recording of a call's terminal. Returns false if the key has no room just now.
bool activity_add_cast(struct activity *activity, const struct key *key, const char *call,
                       const char *lines);
