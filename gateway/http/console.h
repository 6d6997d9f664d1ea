// Serves the console's files, which are embedded in the program and need no key.
#pragma once

#include "gateway/auth/keyring.h"
#include "net/request.h"

struct asset;

const struct asset *console_find(const char *path); // or NULL
void console_serve(struct http_request *request, const struct asset *asset);
// Tells the sign-in page how to make the first key, as long as there is none.
void console_serve_setup(struct http_request *request, struct keyring *keyring);
