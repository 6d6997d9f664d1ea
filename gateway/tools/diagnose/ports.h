// What a port is likely to speak. Pure.
#pragma once

#include "base/json.h"

enum port_kind { PORT_UNKNOWN, PORT_HTTP, PORT_HTTPS, PORT_OTHER };

// `processes` are those of the app that has the port (gateway/tools/app/usage.h), or NULL.
enum port_kind port_kind_of(int port, json_object *processes);
