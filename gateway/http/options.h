// The gateway's settings.
#pragma once

#include "base/text.h"
#include <stdint.h>

struct gateway_options {
    char *listen, *keys_file, *audit_log, *tls_cert, *tls_key, *tls_ca, *node, *state_dir,
        *notify_url;
    bool has_console;
    double keep, audit_keep, approval_expiry;
    int64_t keep_size, audit_share;
    struct strings allowed_origins, allowed_hosts, peers;
};
