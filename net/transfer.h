// HTTP requests as a client: libcurl's multi interface on the loop.
// Callbacks run outside libcurl's own, so they may start and cancel transfers.
#pragma once

#include <curl/curl.h>

#include "base/buf.h"
#include "base/op.h"

// Where a server is and how to trust it. All strings are lent; all but `url` may be NULL.
struct endpoint {
    const char *url; // scheme and authority, with no final slash
    const char *unix_socket;
    const char *connect_to; // "::address:", to reach `url`'s name at one of its addresses
    const char *ca_file, *cert_file, *key_file;
    const char *proxy; // its URL; see net/proxy.h
};

struct transfer_reply {
    int status;   // 0 if no answer came
    int os_error; // the errno of a failed connection
    bool sent;    // whether any of the request may have reached the server
    struct buf *body;
    CURL *easy;
};

struct transfer_request {
    const struct endpoint *endpoint;
    const char *method, *path;
    const char *const *headers; // "Name: value", ending with NULL
    const void *body;
    size_t body_length;
    double timeout;         // of the whole request; 0 for none
    double idle_timeout;    // of silence; 0 for none
    double connect_timeout; // 0 for 10 s
    size_t limit;      // of the body held at once; past it the request fails with ERR_TOO_LARGE
    bool connect_only; // stop once connected, and keep the connection: see transfer_close
    // For a request that must not happen twice: libcurl would send it again when a pooled
    // connection breaks.
    bool only_once;

    // Optional: called once the head is in, and as the body grows. It may consume the body.
    void (*progress)(void *owner, const struct transfer_reply *reply);
    // An HTTP status is never an error here.
    void (*done)(void *owner, const struct transfer_reply *reply, const struct error *err);
    void *owner;
};

void transfer_start(struct op **slot, const struct transfer_request *request);

// Lends a header's value, or NULL.
const char *transfer_header(const struct transfer_reply *reply, const char *name);

// After a connect_only request succeeds, `done` owns reply->easy, and later closes it with this.
void transfer_close(CURL *easy);

// Closes pooled connections. No transfer may be running.
void transfer_shutdown(void);
