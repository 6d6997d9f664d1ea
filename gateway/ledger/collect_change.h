// Fetches one change from a sandbox's spool into the ledger.
#pragma once

#include "gateway/ledger/ledger.h"
#include "gateway/sandbox/session.h"

// After a success it may be dropped from the spool, even if it turned out to be damaged. The owner
// holds the session meanwhile.
// With `fetched`, it is the interim manifest that is stored. Its copies before that position are
// stored already, and the position is moved on.
void collect_change(const struct ledger *ledger, struct session *session, struct op **slot,
                    const struct change_key *key, int64_t *fetched, op_done *done, void *owner);
