// A server's certificate, as sandbox_check_connectivity shows it. Pure, and safe on any bytes.
#pragma once

#include "base/json.h"
#include "common/wire/frame.h"

// Sets `certificate`, unless the PEM is absent or broken. It has a `problem` if it is not valid for
// `host` at the time `now`, in nanoseconds.
void certificate_describe(json_object *result, struct wire_view pem, const char *host, int64_t now);
