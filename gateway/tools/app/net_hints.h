// What a probe or the listeners most likely mean, in a sentence. Pure.
// The caller frees each hint, which is NULL when there is nothing to say.
#pragma once

#include "base/json.h"
#include "common/wire/protocol.h"

// `listeners` is as report_listeners gives it.
// `described` is an item of sandbox_inspect_app's `ports`.
char *net_hints_for_published_port(json_object *listeners, json_object *described);
// The same for a TCP port that another container connects to.
char *net_hints_for_port(json_object *listeners, int64_t port);
bool net_hints_is_listening(json_object *listeners, int64_t port);

// `probe` is the result of sandbox_check_connectivity so far.
char *net_hints_for_probe(json_object *probe, enum wire_cause cause, json_object *listeners);
