#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/text.h"
#include "net/request_internal.h"

// The limit on connections bounds what is this small.
enum { SMALL = 64 * 1024 };

const char *http_method(const struct http_request *request) {
    return request->method;
}

const char *http_path(const struct http_request *request) {
    return request->path;
}

const char *http_header(const struct http_request *request, const char *name) {
    return MHD_lookup_connection_value(request->library, MHD_HEADER_KIND, name);
}

const char *http_peer(struct http_request *request) {
    const struct sockaddr *address =
        MHD_get_connection_info(request->library, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    getnameinfo(address,
                address->sa_family == AF_INET ? sizeof(struct sockaddr_in)
                                              : sizeof(struct sockaddr_in6),
                request->peer, sizeof request->peer, NULL, 0, NI_NUMERICHOST);
    return request->peer;
}

static enum MHD_Result add_parameter(void *query, enum MHD_ValueKind kind, const char *name,
                                     const char *value) {
    auto_free char *decoded = xstrdup(value ? value : "");
    json_set(query, name, json_new_bytes(decoded, MHD_http_unescape(decoded)));
    return MHD_YES;
}

json_object *http_query(const struct http_request *request) {
    json_object *query = json_new_object();
    MHD_get_connection_values(request->library, MHD_GET_ARGUMENT_KIND, add_parameter, query);
    return query;
}

int http_assign(struct http_request *request, const char *key, struct error *err) {
    if (connection_assign(request->connection, key))
        return 0;
    http_add_header(request, "Connection", "close");
    return error_set(err, ERR_TOO_MANY,
                     "this key has its share of connections, at most %d, and all are busy; close "
                     "some and try again",
                     HTTP_CONNECTIONS_PER_KEY);
}

int request_claim(struct http_request *request, struct claim *claim, size_t bytes,
                  struct error *err) {
    if (budget_claim(&request->all->bodies, request->connection->key, claim,
                     bytes > SMALL ? bytes : 0))
        return 0;
    return error_set(err, ERR_TOO_MANY,
                     "this key has its share of large requests under way, at most %d MiB; try "
                     "again when some have ended",
                     HTTP_BODY_BYTES_PER_KEY >> 20);
}

static void suspend(struct http_request *request) {
    if (!request->watched)
        epoll_ctl(request->all->hang_ups.fd, EPOLL_CTL_ADD, request->connection->fd,
                  &(struct epoll_event){ EPOLLRDHUP | EPOLLONESHOT, { .ptr = request } });
    request->watched = request->suspended = true;
    MHD_suspend_connection(request->library);
}

static void resume(struct http_request *request) {
    if (!request->suspended)
        return;
    request->suspended = false;
    MHD_resume_connection(request->library);
    connections_wake(request->all);
}

void request_abandon(struct http_request *request) {
    if (!request->hang_up)
        return; // it has been answered
    request->abandoned = true;
    TAKE(request->hang_up)(request->owner);
    resume(request);
}

void http_add_header(struct http_request *request, const char *name, const char *value) {
    buf_add(&request->headers, name, strlen(name) + 1);
    buf_add(&request->headers, value, strlen(value) + 1);
}

static void answer(struct http_request *request, unsigned status, struct MHD_Response *response) {
    request->status = status;
    request->response = must(response);
    for (size_t at = 0; at < request->headers.length;) {
        const char *name = request->headers.data + at, *value = name + strlen(name) + 1;
        MHD_add_response_header(response, name, value);
        at += strlen(name) + strlen(value) + 2;
    }
    resume(request);
}

// A call that has run cannot be refused, so past its share the key's oldest unread answers go.
static void charge_answer(struct http_request *request, size_t length) {
    struct connections *all = request->all;
    const char *key = request->connection->key;
    if (length <= SMALL)
        return;
    list_each (struct http_request, older, &all->requests) {
        if (older->answer_claim.amount && text_is(older->connection->key, key) &&
            !budget_has_room(&all->answers, key, length)) {
            connection_close(older->connection);
            claim_release(&older->answer_claim);
        }
    }
    budget_charge(&all->answers, key, &request->answer_claim,
                  request->answer_claim.amount + length);
}

void http_respond(struct http_request *request, int status, const char *type, const char *text) {
    if (type)
        http_add_header(request, "Content-Type", type);
    request->hang_up = NULL;
    size_t length = strlen(text);
    charge_answer(request, length);
    answer(request, (unsigned)status,
           MHD_create_response_from_buffer(length, (void *)text, MHD_RESPMEM_MUST_COPY));
}

void http_respond_static(struct http_request *request, const char *type, const void *data,
                         size_t length) {
    http_add_header(request, "Content-Type", type);
    request->hang_up = NULL;
    answer(request, 200,
           MHD_create_response_from_buffer(length, (void *)data, MHD_RESPMEM_PERSISTENT));
}

void http_respond_json(struct http_request *request, int status, json_object *body) {
    auto_free char *line = xformat("%s\n", json_line(body));
    http_respond(request, status, "application/json", line);
}

static ssize_t read_stream(void *owner, uint64_t position, char *out, size_t room) {
    struct http_request *request = owner;
    size_t length = MIN(room, request->stream.length);
    if (request->abandoned)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (!length && request->stream_ended)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (!length)
        suspend(request);
    memcpy(out, buf_text(&request->stream), length);
    buf_consume(&request->stream, length);
    return (ssize_t)length;
}

void http_stream_open(struct http_request *request, const char *type) {
    http_add_header(request, "Content-Type", type);
    http_add_header(request, "Cache-Control", "no-cache");
    http_add_header(request, "X-Accel-Buffering", "no");
    answer(request, 200,
           MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 16384, read_stream, request, NULL));
}

void http_stream_write(struct http_request *request, const char *text) {
    charge_answer(request, strlen(text));
    buf_add_text(&request->stream, text);
    resume(request);
}

size_t http_stream_backlog(const struct http_request *request) {
    return request->stream.length;
}

void http_stream_end(struct http_request *request) {
    request->hang_up = NULL;
    request->stream_ended = true;
    resume(request);
}

void request_hand_over(struct http_request *request,
                       void (*ready)(void *owner, const struct upgraded_socket *socket),
                       void (*hang_up)(void *owner), void *owner) {
    request->handed_over = ready;
    request->hang_up = hang_up;
    request->owner = owner;
}

void request_release(void *owner) {
    struct http_request *request = owner;
    request->hang_up = NULL;
    request->abandoned = true;
    resume(request);
}

static void hand_socket_over(struct http_request *request) {
    int fd = request->connection->fd;
    const union MHD_ConnectionInfo *tls =
        MHD_get_connection_info(request->library, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    connection_allow(request->connection, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    // A stream's client may stop reading for as long as it likes.
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){ 0 }, sizeof(int));
    TAKE(request->handed_over)
    (request->owner,
     &(struct upgraded_socket){ fd, tls ? tls->tls_session : NULL, request_release, request });
}

void http_read_body(struct http_request *request, size_t limit, http_body_done *done,
                    void (*hang_up)(void *owner), void *owner) {
    request->body_limit = limit;
    request->body_done = done;
    http_on_hang_up(request, hang_up, owner);
}

void http_on_hang_up(struct http_request *request, void (*hang_up)(void *owner), void *owner) {
    request->hang_up = hang_up;
    request->owner = owner;
}

static bool check_size(struct http_request *request, size_t more) {
    if (more > request->body_limit - request->body.length)
        error_format(&request->body_error, ERR_TOO_LARGE,
                     "the request's body is over %zu MiB; send less at a time",
                     request->body_limit >> 20);
    else if (request->body.length + more > request->body_claim.amount)
        request_claim(request, &request->body_claim, request->body.length + more,
                      &request->body_error);
    return !request->body_error.kind;
}

// Nothing can be answered in mid-upload, so the rest of a body that is too large is dropped.
static void take_upload(struct http_request *request, const char *data, size_t length) {
    if (request->body_done && !request->body_error.kind && check_size(request, length))
        buf_add(&request->body, data, length);
    else
        buf_free(&request->body);
}

// The claim lasts as long as the request, whose handler keeps what it has parsed.
static void hand_body_over(struct http_request *request) {
    if (!request->body_error.kind)
        request_claim(request, &request->body_claim,
                      json_weigh(request->body.data, request->body.length), &request->body_error);
    TAKE(request->body_done)
    (request->owner, &request->body, request->body_error.kind ? &request->body_error : NULL);
    buf_free(&request->body);
}

static enum MHD_Result queue_response(struct http_request *request) {
    request->queued = true;
    connection_allow(request->connection, 0);
    return MHD_queue_response(request->library, request->status, request->response);
}

static enum MHD_Result begin(struct http_request *request) {
    struct connections *all = request->all;
    const char *declared = http_header(request, "Content-Length");
    size_t length = declared ? strtoull(declared, NULL, 10) : 0;
    list_append(&all->requests, &request->node);
    request->connection->request = request;
    connection_allow(request->connection, HTTP_BODY_SECONDS);
    all->handle(all->owner, request);
    if (request->body_done && !check_size(request, length))
        hand_body_over(request);
    // Answering before a body closes the connection; with no body there is no reason to.
    request->connection->has_unread_body =
        request->response && (length || http_header(request, "Transfer-Encoding"));
    return request->connection->has_unread_body ? queue_response(request) : MHD_YES;
}

enum MHD_Result request_advance(void *all, struct MHD_Connection *library, const char *path,
                                const char *method, const char *version, const char *upload,
                                size_t *upload_size, void **state) {
    struct http_request *request = *state;
    if (!request) {
        *state = request = xalloc(sizeof *request);
        request->all = all;
        request->library = library;
        request->connection =
            MHD_get_connection_info(library, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
        request->method = method;
        request->path = path;
        return begin(request);
    }
    if (*upload_size) {
        take_upload(request, upload, *upload_size);
        *upload_size = 0;
        return MHD_YES;
    }
    if (request->abandoned)
        return MHD_NO;
    if (request->body_done) {
        connection_allow(request->connection, 0);
        hand_body_over(request);
    }
    if (!request->response)
        suspend(request);
    if (request->handed_over)
        hand_socket_over(request);
    return request->response && !request->queued ? queue_response(request) : MHD_YES;
}

void request_complete(void *all, struct MHD_Connection *library, void **state,
                      enum MHD_RequestTerminationCode why) {
    struct http_request *request = TAKE(*state);
    if (!request)
        return;
    request->suspended = false;
    request_abandon(request);
    if (request->watched)
        epoll_ctl(request->all->hang_ups.fd, EPOLL_CTL_DEL, request->connection->fd, NULL);
    if (request->response)
        MHD_destroy_response(request->response);
    connection_allow(request->connection, HTTP_IDLE_SECONDS);
    request->connection->request = NULL;
    claim_release(&request->body_claim);
    claim_release(&request->answer_claim);
    list_remove(&request->node);
    buf_free(&request->body);
    buf_free(&request->headers);
    buf_free(&request->stream);
    free(request);
}
