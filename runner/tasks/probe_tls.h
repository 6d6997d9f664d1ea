// The stages of a probe that need TLS, which the runner leaves to the toolbox's curl and openssl.
#pragma once

#include "common/wire/frame.h"

// Sends the GET to probe.address. `authorities` is PEM to trust, and may be absent.
void probe_get_secure(struct wire_view authorities);
