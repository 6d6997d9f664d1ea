// Where the Engine is, from DOCKER_HOST, DOCKER_TLS_VERIFY and DOCKER_CERT_PATH, or else the Docker
// context.
#pragma once

#include "net/transfer.h"

struct docker_host {
    struct endpoint endpoint; // points into the strings below
    char *name;               // as an operator would write it
    char *url, *ca_file, *cert_file, *key_file;
};

int docker_host_from_environment(struct docker_host *host, struct error *err);
void docker_host_free(struct docker_host *host);

// Explains a failed connection, with its remedy.
void docker_host_explain(const struct docker_host *host, int os_error, const char *detail,
                         struct error *err);
