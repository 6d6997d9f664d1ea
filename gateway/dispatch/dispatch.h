// Takes a call through its stages: the checks, finding the app, the hold, the audit's first line,
// the sandbox, and then the tool. A call for another host's app is forwarded after the second.
#pragma once

#include "gateway/auth/audit.h"
#include "gateway/auth/keyring.h"
#include "gateway/call/call.h"

// The first two fields are the gateway's to set.
struct dispatcher {
    struct services services;
    struct keyring *keyring;
    struct list calls;
    struct budget budget;
    struct op *key_check;
};

struct dispatch_request {
    const struct caller *caller; // outlives the call
    const struct tool *tool;
    json_object *arguments;   // as given; may be NULL
    int default_wait;         // the seconds that the caller's protocol can wait; 0 for no limit
    bool is_for_model;        // which pays for each byte of the result, and has no terminal
    struct stream_io *stream; // if the tool streams
    struct approval approval; // has a row if this is the run of an approved call
    void (*done)(void *owner, json_object *result, const struct error *err);
    void *owner;
};

// Claims one of a key's open calls. A stream has its own before its call starts.
int dispatcher_claim(struct dispatcher *dispatcher, const struct key *key, struct claim *claim,
                     struct error *err);

// Lends the key as it is now, since it may be revoked, narrowed or expire at any time. Gives NULL
// if it no longer has this scope.
struct key *dispatcher_check_key(const struct dispatcher *dispatcher, const struct key *key,
                                 enum scope scope, struct error *err);

// What every request passes, whether it is for a tool or for another route.
struct admission {
    const struct key *key;
    enum scope scope;
    struct claim *claim; // NULL if it has one already, or needs none
    const struct argument *const *declared;
    json_object *coerced;
    bool changes_something;
};
// Gives the checked arguments, or NULL. `ignored` is as for arguments_read.
json_object *dispatcher_admit(struct dispatcher *dispatcher, const struct admission *admission,
                              struct buf *ignored, struct error *err);

// Cancelling the operation is the client's hang-up: it kills the job that the call started.
void dispatch_start(struct dispatcher *dispatcher, struct op **slot,
                    const struct dispatch_request *request);

// Lends what the call in this slot is doing, in words for whoever waits; or NULL.
const char *dispatch_progress(struct op *dispatch);

// Ends a call that is under way, and kills its command. Returns false if there is no such call of
// this key's or, for an admin, on its apps.
bool dispatcher_stop(struct dispatcher *dispatcher, const char *call_id, const struct key *key);

// Answers the open calls with an error, and leaves their jobs running, unless they still
// need input.
void dispatcher_close(struct dispatcher *dispatcher);
