// The addresses to which neither a probe nor a forward goes.
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#define LINK_LOCAL_REFUSAL "%s is a link-local address, where clouds serve credentials"

bool address_is_link_local(const struct sockaddr *address);
