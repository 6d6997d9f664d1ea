// The sandboxes and debuggers in which keys have jobs, kept across restarts of the gateway. It
// stays linked to each, so that their changes are collected, and kills the jobs of a key that has
// ended.
#pragma once

#include "gateway/auth/keyring.h"
#include "gateway/sandbox/session.h"
#include "gateway/store/store.h"

struct roster {
    // Set by the owner.
    struct store *store;
    struct sessions *sessions;
    struct keyring *keyring;

    struct list posts;
    struct op *loading, *ticking;
};

void roster_open(struct roster *roster);
void roster_close(struct roster *roster); // before the sessions

// The key is about to start a job in this session, which has been ready.
void roster_note_job(struct roster *roster, struct session *session, const struct key *key);
