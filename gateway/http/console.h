// Serves the console's files, which are embedded in the program and need no key.
#pragma once

#include "net/request.h"

struct asset;

const struct asset *console_find(const char *path); // or NULL
void console_serve(struct http_request *request, const struct asset *asset);
