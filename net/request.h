// One request to our server. Its handler may use it until it has responded or ended its stream,
// or until `hang_up` runs. Strings are lent for as long.
#pragma once

#include "base/json.h"

enum {
    // The shares of one key (common/budget.h). Connections that have shown no key count as one
    // more.
    HTTP_CONNECTIONS_PER_KEY = 512,
    HTTP_BODY_BYTES_PER_KEY = 32 << 20,
    HTTP_ANSWER_BYTES_PER_KEY = 32 << 20,
    HTTP_HEAD_SECONDS = 10, // for a request's line and headers
    HTTP_BODY_SECONDS = 60,
    HTTP_IDLE_SECONDS = 75, // between requests, and for a client that stops reading
};

struct http_request;

const char *http_method(const struct http_request *request);
const char *http_path(const struct http_request *request); // with its escapes left in
const char *http_header(const struct http_request *request, const char *name);
const char *http_peer(struct http_request *request);
// Gives a reference to an object of the query's parameters, decoded.
json_object *http_query(const struct http_request *request);

// Counts the request and its connection against a key's shares. Call it before asking for the body.
int http_assign(struct http_request *request, const char *key, struct error *err);

// `err` is ERR_TOO_LARGE, or ERR_TOO_MANY when the key has its share of large bodies.
// The handler may respond later, and the body is lent only for this call.
typedef void http_body_done(void *owner, const struct buf *body, const struct error *err);

// Either `done` runs, or `hang_up`; and after `done`, `hang_up` still may.
void http_read_body(struct http_request *request, size_t limit, http_body_done *done,
                    void (*hang_up)(void *owner), void *owner);

// For a handler that passes the request on: replaces its `hang_up` and its owner.
void http_on_hang_up(struct http_request *request, void (*hang_up)(void *owner), void *owner);

void http_add_header(struct http_request *request, const char *name, const char *value);
void http_respond(struct http_request *request, int status, const char *type, const char *text);
// For bytes that last as long as the program.
void http_respond_static(struct http_request *request, const char *type, const void *data,
                         size_t length);
void http_respond_json(struct http_request *request, int status, json_object *body);

// A 200 whose body comes in pieces. The writer keeps what it writes bounded.
void http_stream_open(struct http_request *request, const char *type);
void http_stream_write(struct http_request *request, const char *text);
size_t http_stream_backlog(const struct http_request *request);
void http_stream_end(struct http_request *request);
