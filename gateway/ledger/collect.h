// Empties a sandbox's spool into the ledger, whenever its runner has news. One pass is a round.
#pragma once

#include "gateway/ledger/ledger.h"
#include "gateway/sandbox/session.h"

// Call it for each new link. The work lives in session->collector.
void collect_note_link(const struct ledger *ledger, struct session *session);

// Calls back after a round that began after this call, or at once if the runner keeps no spool. The
// session has had a link, and the owner holds it meanwhile.
void collect_spool(struct session *session, struct op **slot, op_done *done, void *owner);
